# @package _global_
# The plain Transformer, trained as a searched architecture is. Claims about architectures are made against this.
defaults:
  - override /method: transformer

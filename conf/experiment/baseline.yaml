# @package _global_
# The plain Transformer, trained in the same way as a searched architecture. Compare architectures against this.
defaults:
  - override /method: transformer

# @package _global_
# The plain Transformer, with all else as in experiment=best. Claims about architectures are made against this.
defaults:
  - override /space: wide
  - override /method: transformer
  - override /recipe: robust
space:
  budget: 1.2
  positions: [sinusoidal]

# @package _global_
# The row "Transformer" of the paper's tables.
defaults:
  - override /method: transformer
  - override /search: darts

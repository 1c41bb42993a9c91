# @package _global_
# The row "Ours-darts" of the paper's tables.
defaults:
  - override /method: ood
  - override /search: darts

# @package _global_
# The row "Ours-pdarts" of the paper's tables.
defaults:
  - override /method: ood
  - override /search: pdarts

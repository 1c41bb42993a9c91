# @package _global_
# The row "PDARTS" of the paper's tables.
defaults:
  - override /method: bilevel
  - override /search: pdarts

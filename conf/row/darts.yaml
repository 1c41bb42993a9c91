# @package _global_
# The row "DARTS" of the paper's tables.
defaults:
  - override /method: bilevel
  - override /search: darts

# @package _global_
# The default search in three stages, with twice the steps for the search and for halving. The training is the same.
defaults:
  - override /search: pdarts
effort: 2.0

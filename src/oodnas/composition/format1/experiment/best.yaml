# @package _global_
defaults:
  - override /method: convolutional
  - override /select: shortlist
  - override /recipe: robust
select:
  also: [convolutional]

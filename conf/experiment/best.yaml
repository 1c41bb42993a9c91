# @package _global_
# For the best translator rather than the paper's result. Add a method that searches, and its finds join the shortlist.
defaults:
  - override /method: convolutional
  - override /select: shortlist
  - override /recipe: robust
select:
  also: [convolutional]

# @package _global_
# For the best translator: a search of the wide space, successive halving over its proposals, and a full training.
# With method=random, random draws take the search's place, which is the control that it must beat.
defaults:
  - override /space: wide
  - override /method: word_shift
  - override /select: halving
  - override /recipe: robust
space:
  budget: 1.2
  positions: [sinusoidal]  # rotary translates worse in the table of trained architectures
method:
  draws: null
select:
  size: auto
  steps: auto
  judge_by: reliance

# @package _global_
# Levels II and III see text with invented words in every pair, and the perturbation is learned on top of them.
method:
  name: word_shift
perturbation:
  invented_words: 1.0

# @package _global_
# Learn to copy unknown words, and neither loop nor stop short on strange text.
recipe:
  name: robust
  copying_start: true
  invented_words: 0.3
decode:
  repeat_penalty: 2.0
  length_penalty: 2.0

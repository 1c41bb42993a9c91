# @package _global_
recipe:
  name: robust
  copying_start: true
  invented_words: 0.3
decode:
  repeat_penalty: 2.0
  length_penalty: 2.0

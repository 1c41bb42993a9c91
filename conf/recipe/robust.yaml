# @package _global_
# Train to convergence, learn to copy unknown words and to carry slots, and neither loop nor stop short on strange text.
recipe:
  name: robust
  copying_start: true
  invented_words: 0.3
  slots: 0.9
data:
  vocab_size: auto
model:
  width: auto
  ffn: auto
  dropout: auto
train:
  optimizer: muon
  steps: auto
  validate_every: auto
  lr: auto
  lr_decay: linear
  weight_decay: auto
decode:
  repeat_penalty: 2.0
  length_penalty: 2.0
  real_text: true

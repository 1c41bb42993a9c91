# @package _global_
# What init_from= brings, unless another recipe is chosen. It suits a few hundred pairs. Here auto is the model's own
# value, but for the steps, which follow from the corpus.
recipe:
  name: fine_tune
  invented_words: 0.3
  slots: auto
model:
  dropout: auto
train:
  steps: auto
  validate_every: auto
  batch_tokens: 1024
  lr: 5.0e-3
  lr_warmup: 10
  lr_decay: linear
  patience: null
  keep_start: 0.5
  freeze_unseen: true
decode:
  beam: auto
  length_penalty: auto
  repeat_penalty: auto
  real_text: true

# @package _global_
# What init_from= brings, unless another recipe is chosen. It suits a few hundred pairs. Here auto is the model's own
# value, but for the steps, which follow from the corpus.
recipe:
  name: fine_tune
  slots: auto
model:
  dropout: 0.0
train:
  steps: auto
  validate_every: 500  # a few validation pairs cannot choose among early checkpoints
  batch_tokens: 1024
  lr: 2.0e-3
  lr_warmup: 10
  lr_decay: linear
  patience: null
  keep_start: 0.45
  freeze_unseen: true
decode:
  beam: auto
  length_penalty: auto
  repeat_penalty: auto
  real_text: true

# @package _global_
# The default with init_from=. It suits a few hundred pairs. train.steps follows from the corpus, and every other auto
# is the starting model's value. On medical validation text, dropout and invented words each lowered the gain and raised
# the forgetting, so both are off.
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

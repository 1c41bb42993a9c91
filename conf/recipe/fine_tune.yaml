# @package _global_
# The default with init_from=. It suits a few hundred or thousand pairs. train.steps follows from the corpus, and every
# other auto from the starting model. On medical validation text, dropout and invented words each lowered the gain and
# raised the forgetting, so both are off.
recipe:
  name: fine_tune
  slots: auto
model:
  dropout: 0.0
train:
  steps: auto
  validate_every: 500  # a few validation pairs cannot choose among early checkpoints
  batch_tokens: 1024
  lr: auto
  label_smoothing: auto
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

# @package _global_
defaults:
  - /model/small@model
scale: small
checkpoint_every: 1000
log_every: 50
data:
  vocab_size: 8000
search:
  steps: 5000
  batch_tokens: 4096
  lr: 1.0e-3
  lr_warmup: 500
  lr_decay: inverse_sqrt
  architecture_lr: 1.0e-3
perturbation:
  lr: 1.0e-3
select:
  steps: 3000
train:
  steps: 20000
  batch_tokens: 4096
  lr: 1.0e-3
  lr_warmup: 2000
  lr_decay: inverse_sqrt
  validate_every: 500

# @package _global_
# The paper's section 4.3. It gives no step counts, so those are ours.
defaults:
  - /model/base@model
scale: paper
checkpoint_every: 2000
log_every: 100
data:
  vocab_size: 32000
search:
  steps: 50000
  batch_tokens: 4096
  lr_warmup: 4000
  lr_decay: inverse_sqrt
  architecture_lr: 3.0e-4
perturbation:
  lr: 1.0e-3
select:
  steps: 10000
train:
  steps: 100000
  batch_tokens: 4096
  lr_warmup: 4000
  lr_decay: inverse_sqrt
  validate_every: 2000

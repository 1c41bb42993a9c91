# @package _global_
# Minutes on a CPU. With so few steps, every learning rate is higher than the paper's. The rates suit model=tiny, so
# under experiment=paper, lower train.lr and search.lr for a larger model.
defaults:
  - /model/tiny@model
scale: quick
checkpoint_every: 200
checkpoint_minutes: 0.5
log_every: 5
data:
  vocab_size: 4000
search:
  steps: 50
  batch_tokens: 1024
  lr: 3.0e-3
  lr_warmup: 5
  lr_decay: none
  architecture_lr: 1.0e-2
perturbation:
  lr: 1.0e-2
select:
  steps: 400
train:
  steps: 1200
  batch_tokens: 1024
  lr: 4.0e-3
  lr_warmup: 200
  lr_decay: linear
  validate_every: 100

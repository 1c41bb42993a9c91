# @package _global_
# How our search departs from the paper's. docs/searching.md gives the reasons.
space:
  budget: 1.2
method:
  distance: centred_mmd
  draws: null
search:
  paths: 2
  keep_weights: true
  use_recipe: true
  optimizer: muon
  weight_decay: 0.1
  steps: auto
  warmup_steps: auto
  lr: auto
  lr_warmup: auto
  architecture_lr: auto
  architecture_decay: 0.0
hypergradient:
  every: auto
perturbation:
  lr: 0.5  # at a lower rate, delta learns to make the text easier than it was
  max_size: 1.0  # which gives about the MMD of a far domain
select:
  size: auto
  heads: 2
  steps: auto

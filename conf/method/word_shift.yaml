# @package _global_
# The search of experiment=best. It draws paths through a supernet that trains under the recipe, and prefers those that
# rely most on a source with invented words, which level II makes harder.
method:
  name: word_shift
  distance: centred_mmd
  raises_loss: true
search:
  paths: 2
  judge_by: reliance
  use_recipe: true
  optimizer: muon
  weight_decay: 0.1
  steps: auto
  warmup_steps: auto
  lr: auto
  lr_warmup: auto
  architecture_lr: auto
  architecture_decay: 0.0
perturbation:
  invented_words: 1.0
  max_size: 0.2  # which gives an MMD a little above a far domain's

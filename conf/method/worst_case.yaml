# @package _global_
# Level II makes the text as hard as its bound allows, and moving every sentence the same way earns it no MMD.
method:
  name: worst_case
  distance: centred_mmd
  raises_loss: true
perturbation:
  max_size: 0.5

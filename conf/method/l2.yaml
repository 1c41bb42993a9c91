# @package _global_
# Table 4's L2: level II maximises the distance between each sentence and its perturbed copy, within a bound.
method:
  name: l2
  distance: l2
perturbation:
  max_size: 0.5

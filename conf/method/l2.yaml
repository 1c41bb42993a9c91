# @package _global_
# Table 4's L2: level II maximises each sentence's distance from its clean self, within a bound.
method:
  name: l2
  distance: l2
perturbation:
  max_size: 0.5

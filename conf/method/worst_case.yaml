# @package _global_
# Level II maximises the translation loss, within a bound, and MMD ignores an offset that all sentences share.
# In the wide space, delta then attacks the lexical shortcut, and the search prefers the worse pointer head.
method:
  name: worst_case
  distance: centred_mmd
  raises_loss: true
perturbation:
  max_size: 0.5

# @package _global_
# Table 5: a real out-of-domain corpus (GNOME) against the synthetic one, tested on Ubuntu.
defaults: [paper]
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      data: en_ig
      method: real_ood,ood
      seed: 0,1,2

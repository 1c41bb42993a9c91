# @package _global_
# Table 10: training on the perturbed text, without a search.
defaults: [paper]
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      data: en_ig
      method: no_nas,ood
      seed: 0,1,2

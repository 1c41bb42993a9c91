# @package _global_
# Table 4: ablations of level II.
defaults: [paper]
search_data: en_de
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      data: en_fr,en_cs
      search: darts,pdarts
      method: bilevel,no_mmd,l2,gaussian,ood

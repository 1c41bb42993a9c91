# @package _global_
# Table 1: out-of-domain scores on six language pairs.
defaults: [paper]
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      data: en_ig,en_ha,en_ga,en_de,en_fr,en_cs
      row: transformer,darts,ours_darts,pdarts,ours_pdarts
      seed: 0,1,2

# @package _global_
# Table 3: in-domain scores. Read the report's in_domain column.
defaults: [paper]
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      data: en_ig,en_ha,en_de
      row: transformer,darts,ours_darts,pdarts,ours_pdarts
      seed: 0,1,2

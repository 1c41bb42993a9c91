# @package _global_
# Table 2: search on English-German, retrain on other pairs.
defaults: [paper]
search_data: en_de
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      data: en_fr,en_cs
      row: transformer,darts,ours_darts,pdarts,ours_pdarts

# @package _global_
# Table 6: larger models.
defaults: [paper]
search_data: en_de
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      data: en_de,en_fr,en_cs
      search: darts,pdarts
      model: base,big

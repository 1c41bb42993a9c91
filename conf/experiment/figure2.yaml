# @package _global_
# Figure 2: sensitivity to lambda.
defaults: [paper]
search_data: en_de
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      data: en_fr
      lambda_mmd: 0.5,1.0,1.5,2.0

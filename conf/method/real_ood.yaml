# Table 5's DARTS-ood: A learns on data.ood_valid, a real foreign corpus.
name: real_ood
shift: none
judge_on: ood_valid

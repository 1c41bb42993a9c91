# Table 5's DARTS-ood: A learns on data.ood_valid, a real out-of-domain corpus.
name: real_ood
shift: none
judge_on: ood_valid

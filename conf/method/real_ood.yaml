# Table 5's DARTS-ood: A learns on data.ood_valid, a real out-of-domain corpus. A test used for this is not scored.
name: real_ood
shift: none
judge_on: ood_valid

# A learns on the pseudo out-of-domain split: the most distant cluster of the training corpus, which W never sees.
name: held_out
shift: none
judge_on: pseudo_ood

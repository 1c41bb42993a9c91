# A learns on the stand-in domain: the most distant cluster of the training corpus, which W never sees.
name: held_out
shift: none
judge_on: stand_in

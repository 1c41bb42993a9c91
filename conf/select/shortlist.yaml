# One round of halving, decided by chrF++ on the pseudo out-of-domain split. A tie goes to the plain Transformer.
name: halving
rounds: 1
judge_by: chrf

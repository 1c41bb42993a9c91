# One round of halving, in which chrF++ on the pseudo out-of-domain split decides.
name: halving
rounds: 1
judge_by: chrf

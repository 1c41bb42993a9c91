# A generated language pair that needs no network. The test has longer sentences, of words that are rare in training.
name: toy
src: xa
tgt: xb
train: {toy: home, pairs: 4000}
ood_valid: {toy: nearby, pairs: 200}
held_out: 100
tests:
  abroad: {toy: abroad, pairs: 100}

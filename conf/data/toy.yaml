# A generated language pair that needs no network.
name: toy
src: xa
tgt: xb
train: {toy: home, pairs: 4000}
ood_valid: {toy: nearby, pairs: 200}
held_out: 100
tests:
  abroad: {toy: abroad, pairs: 100}

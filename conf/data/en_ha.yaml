# The paper's English-Hausa: web text for training, software strings as the out-of-domain tests.
# OPUS lists 80,385 English-Igbo pairs and 5.9M English-Hausa pairs in CCMatrix. The paper's Table 9 swaps them.
# GNOME and Ubuntu contain many repeats, so each pair is tested once.
name: en_ha
src: en
tgt: ha
train:
  url: https://object.pouta.csc.fi/OPUS-CCMatrix/v1/moses/en-ha.txt.zip
  member: CCMatrix.en-ha.{lang}
  scores: CCMatrix.en-ha.scores
ood_valid: gnome
tests:
  gnome:
    url: https://object.pouta.csc.fi/OPUS-GNOME/v1/moses/en-ha.txt.zip
    member: GNOME.en-ha.{lang}
    distinct: true
  ubuntu:
    url: https://object.pouta.csc.fi/OPUS-Ubuntu/v14.10/moses/en-ha.txt.zip
    member: Ubuntu.en-ha.{lang}
    distinct: true

# The paper's English-Hausa: web text for training, software strings as the out-of-domain tests.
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

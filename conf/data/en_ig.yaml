# The paper's English-Igbo: web text for training, software strings as the out-of-domain tests.
name: en_ig
src: en
tgt: ig
train:
  url: https://object.pouta.csc.fi/OPUS-CCMatrix/v1/moses/en-ig.txt.zip
  member: CCMatrix.en-ig.{lang}
  scores: CCMatrix.en-ig.scores
ood_valid: gnome
tests:
  gnome:
    url: https://object.pouta.csc.fi/OPUS-GNOME/v1/moses/en-ig.txt.zip
    member: GNOME.en-ig.{lang}
    distinct: true
  ubuntu:
    url: https://object.pouta.csc.fi/OPUS-Ubuntu/v14.10/moses/en-ig.txt.zip
    member: Ubuntu.en-ig.{lang}
    distinct: true

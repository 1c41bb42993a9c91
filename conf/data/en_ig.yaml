# The paper's English-Igbo: web text for training, software strings as the out-of-domain tests. FLORES is ours.
# OPUS lists 80,385 English-Igbo pairs and 5.9M English-Hausa pairs in CCMatrix. The paper's Table 9 swaps them.
# GNOME and Ubuntu contain many repeats, so each pair is tested once.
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
    note: The ubuntu test has much the same text as gnome, so the two are one domain. flores is another.
  flores:
    url: https://dl.fbaipublicfiles.com/nllb/flores200_dataset.tar.gz
    hash: sha256:b8b0b76783024b85797e5cc75064eb83fc5288b41e9654dabc7be6ae944011f6
    member: flores200_dataset/devtest/{lang}.devtest
    codes: {en: eng_Latn, ig: ibo_Latn}

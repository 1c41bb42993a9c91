# The paper's English-Irish: web text for training, Wikimedia articles as the out-of-domain test.
name: en_ga
src: en
tgt: ga
train:
  url: https://object.pouta.csc.fi/OPUS-CCMatrix/v1/moses/en-ga.txt.zip
  member: CCMatrix.en-ga.{lang}
  scores: CCMatrix.en-ga.scores
tests:
  flores:
    url: https://dl.fbaipublicfiles.com/nllb/flores200_dataset.tar.gz
    hash: sha256:b8b0b76783024b85797e5cc75064eb83fc5288b41e9654dabc7be6ae944011f6
    member: flores200_dataset/devtest/{lang}.devtest
    codes: {en: eng_Latn, ga: gle_Latn}

# MAFAND-MT English-Hausa news, with software strings and Wikimedia articles as the out-of-domain tests.
name: mafand_ha
src: en
tgt: ha
train:
  url: https://raw.githubusercontent.com/masakhane-io/lafand-mt/d441f8b063d63e95eafb72e84317359e27abf95e/data/json_files/en-hau/train.json
  hash: sha256:f9fcf143cfea270ac45f80ac718dfc93e4cab2cdde2ae42729663c5228574fb8
valid:
  url: https://raw.githubusercontent.com/masakhane-io/lafand-mt/d441f8b063d63e95eafb72e84317359e27abf95e/data/json_files/en-hau/dev.json
  hash: sha256:b45335649ee37dc7f9d5d38f6af74c21458a5dab73ac444143cf504ae2eaf73f
test:
  url: https://raw.githubusercontent.com/masakhane-io/lafand-mt/d441f8b063d63e95eafb72e84317359e27abf95e/data/json_files/en-hau/test.json
  hash: sha256:7e3ae974d87c8f2cbc504f1399ee12fb181b8244f5b3ad7eb9a877b07c57e08b
tests:
  gnome:
    url: https://object.pouta.csc.fi/OPUS-GNOME/v1/moses/en-ha.txt.zip
    member: GNOME.en-ha.{lang}
    distinct: true
  flores:
    url: https://dl.fbaipublicfiles.com/nllb/flores200_dataset.tar.gz
    hash: sha256:b8b0b76783024b85797e5cc75064eb83fc5288b41e9654dabc7be6ae944011f6
    member: flores200_dataset/devtest/{lang}.devtest
    codes: {en: eng_Latn, ha: hau_Latn}

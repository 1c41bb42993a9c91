# MAFAND-MT English-Igbo news, with software strings and Wikimedia articles as the out-of-domain tests.
name: mafand_ig
src: en
tgt: ig
train:
  url: https://raw.githubusercontent.com/masakhane-io/lafand-mt/d441f8b063d63e95eafb72e84317359e27abf95e/data/json_files/en-ibo/train.json
  hash: sha256:cdf15fc769975b856da9a36fc42b05504d76c8466765b7e22ab2f94c28f2878f
valid:
  url: https://raw.githubusercontent.com/masakhane-io/lafand-mt/d441f8b063d63e95eafb72e84317359e27abf95e/data/json_files/en-ibo/dev.json
  hash: sha256:829cf64df11b34431fdb1090a256afa92ff64987c463cc1ef36473576032af03
test:
  url: https://raw.githubusercontent.com/masakhane-io/lafand-mt/d441f8b063d63e95eafb72e84317359e27abf95e/data/json_files/en-ibo/test.json
  hash: sha256:ea2fb956d138bf9f5ff36bdd7c737a50efe53c905d72a66458b950ebaeafb994
tests:
  gnome:
    url: https://object.pouta.csc.fi/OPUS-GNOME/v1/moses/en-ig.txt.zip
    member: GNOME.en-ig.{lang}
    distinct: true
  flores:
    url: https://dl.fbaipublicfiles.com/nllb/flores200_dataset.tar.gz
    hash: sha256:b8b0b76783024b85797e5cc75064eb83fc5288b41e9654dabc7be6ae944011f6
    member: flores200_dataset/devtest/{lang}.devtest
    codes: {en: eng_Latn, ig: ibo_Latn}

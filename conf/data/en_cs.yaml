# The paper's English-Czech: WMT's training data, with its news sets as the in-domain text.
# The paper names both WMT and CCMatrix as the training data; its authors' scripts use WMT.
# CzEng needs a manual download. Without it the run says where the files go, and trains on the rest.
name: en_cs
src: en
tgt: cs
train:
  - url: http://www.statmt.org/wmt13/training-parallel-europarl-v7.tgz
    hash: sha256:0224c7c710c8a063dfd893b0cc0830202d61f4c75c17eb8e31836103d27d96e7
    member: training/europarl-v7.cs-en.{lang}
  - url: http://www.statmt.org/wmt13/training-parallel-commoncrawl.tgz
    hash: sha256:c7a74e2ea01ac6c920123108627e35278d4ccb5701e15428ffa34de86fa3a9e5
    member: commoncrawl.cs-en.{lang}
  - url: https://data.statmt.org/wmt18/translation-task/training-parallel-nc-v13.tgz
    hash: sha256:17992b7e919cfb754c60f4e754148bc23b80706ad0ed7b34150831a554b40c91
    member: training-parallel-nc-v13/news-commentary-v13.cs-en.{lang}
  - manual: https://ufal.mff.cuni.cz/czeng
    path: czeng/data-plaintext-format.*.tar
    member: data.plaintext-format/??train.gz
    columns: [id, score, cs, en]
    note: CzEng is read as release 1.6. The blocks that 1.7 leaves out are kept.
valid:
  url: https://data.statmt.org/wmt19/translation-task/dev.tgz
  hash: sha256:7a7deccf82ebb05ba508dba5eb21356492224e8f630ec4f992132b029b4b25e7
  member: dev/newstest2013.{lang}
test:
  url: https://data.statmt.org/wmt18/translation-task/test.tgz
  hash: md5:f996c245ecffea23d0006fa4c34e9064
  member: test/newstest2018-encs-{lang}.sgm
  codes: {en: src.en, cs: ref.cs}
tests:
  biomedical:
    url:
      - https://lindat.mff.cuni.cz/repository/server/api/core/bitstreams/handle/11234/1-2122/khresmoi-summary-test-set-2.0.zip
      - https://lindat.mff.cuni.cz/repository/xmlui/bitstream/handle/11234/1-2122/khresmoi-summary-test-set-2.0.zip
    member: khresmoi-summary-test-set-2.0/khresmoi-summary-test.{lang}
    note: >-
      the biomedical test is Khresmoi Summary, a stand-in. WMT's Medline and chat sets have no Czech, so there is
      no chat test.

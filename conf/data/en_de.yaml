# The paper's English-German: WMT's training data, with its news sets as the in-domain text.
# The paper names both WMT and CCMatrix as the training data; its authors' scripts use WMT.
# The paper names no year for its chat test, so chat is the English-source turns of WMT22's.
name: en_de
src: en
tgt: de
train:
  - url: http://www.statmt.org/wmt13/training-parallel-europarl-v7.tgz
    hash: sha256:0224c7c710c8a063dfd893b0cc0830202d61f4c75c17eb8e31836103d27d96e7
    member: training/europarl-v7.de-en.{lang}
  - url: http://www.statmt.org/wmt13/training-parallel-commoncrawl.tgz
    hash: sha256:c7a74e2ea01ac6c920123108627e35278d4ccb5701e15428ffa34de86fa3a9e5
    member: commoncrawl.de-en.{lang}
  - url: https://data.statmt.org/wmt18/translation-task/training-parallel-nc-v13.tgz
    hash: sha256:17992b7e919cfb754c60f4e754148bc23b80706ad0ed7b34150831a554b40c91
    member: training-parallel-nc-v13/news-commentary-v13.de-en.{lang}
valid:
  url: https://data.statmt.org/wmt19/translation-task/dev.tgz
  hash: sha256:7a7deccf82ebb05ba508dba5eb21356492224e8f630ec4f992132b029b4b25e7
  member: dev/newstest2013.{lang}
test:
  url: https://statmt.org/wmt14/test-full.tgz
  hash: md5:a8cd784e006feb32ac6f3d9ec7eb389a
  member: test-full/newstest2014-deen-{lang}.sgm
  codes: {en: src.en, de: ref.de}
tests:
  chat:
    url: https://raw.githubusercontent.com/WMT-Chat-task/data-and-baselines/18ed5ca0d04393f278bc6ee45ae0e5cd608e0c33/data/testsets/test-bilingual-en-de.with-ref.csv
    hash: sha256:f10308daf83853f15be7a6212aeebfacd92f52662472398710fbdaf3a0ad87e8
    original_only: true
  biomedical:
    url:
      - https://lindat.mff.cuni.cz/repository/server/api/core/bitstreams/handle/11234/1-2122/khresmoi-summary-test-set-2.0.zip
      - https://lindat.mff.cuni.cz/repository/xmlui/bitstream/handle/11234/1-2122/khresmoi-summary-test-set-2.0.zip
    member: khresmoi-summary-test-set-2.0/khresmoi-summary-test.{lang}
    note: >-
      the biomedical test is Khresmoi Summary, a stand-in. WMT's Medline sets can only be fetched by hand.

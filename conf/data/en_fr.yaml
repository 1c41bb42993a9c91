# The paper's English-French: WMT's training data, with its news sets as the in-domain text.
# The paper names both WMT and CCMatrix as the training data; its authors' scripts use WMT. The download is 6.6 GB.
# The paper names no year for its chat test, so chat is the English-source turns of WMT22's.
name: en_fr
src: en
tgt: fr
train:
  - url: http://www.statmt.org/wmt13/training-parallel-europarl-v7.tgz
    hash: sha256:0224c7c710c8a063dfd893b0cc0830202d61f4c75c17eb8e31836103d27d96e7
    member: training/europarl-v7.fr-en.{lang}
  - url: http://www.statmt.org/wmt13/training-parallel-commoncrawl.tgz
    hash: sha256:c7a74e2ea01ac6c920123108627e35278d4ccb5701e15428ffa34de86fa3a9e5
    member: commoncrawl.fr-en.{lang}
  - url: http://www.statmt.org/wmt14/training-parallel-nc-v9.tgz
    hash: sha256:cb8953f292298e6877ae433c98912b927cb0766b303f4540512ddd286c748485
    member: training/news-commentary-v9.fr-en.{lang}
  - url: http://www.statmt.org/wmt13/training-parallel-un.tgz
    hash: sha256:29141b5c1eba149a94f7a59d3b1a834b2e47fe0f8758d68dcd77a3d3f497ee47
    member: un/undoc.2000.fr-en.{lang}
  - url: http://www.statmt.org/wmt10/training-giga-fren.tar
    hash: sha256:3ff8319f6919393520559bfbc7ad6a747ec81b3abc7be9993b338d4b017b4d9a
    member: giga-fren.release2.fixed.{lang}.gz
valid:
  url: https://data.statmt.org/wmt19/translation-task/dev.tgz
  hash: sha256:7a7deccf82ebb05ba508dba5eb21356492224e8f630ec4f992132b029b4b25e7
  member: dev/newstest2013.{lang}
test:
  url: https://statmt.org/wmt14/test-full.tgz
  hash: md5:a8cd784e006feb32ac6f3d9ec7eb389a
  member: test-full/newstest2014-fren-{lang}.sgm
  codes: {en: src.en, fr: ref.fr}
tests:
  chat:
    url: https://raw.githubusercontent.com/WMT-Chat-task/data-and-baselines/18ed5ca0d04393f278bc6ee45ae0e5cd608e0c33/data/testsets/test-bilingual-en-fr.with-ref.csv
    hash: sha256:f29ba87d099528594839ea5d35cdca468a0952b7b90ae62e76f479badfa22e04
    original_only: true
  biomedical:
    url:
      - https://lindat.mff.cuni.cz/repository/server/api/core/bitstreams/handle/11234/1-2122/khresmoi-summary-test-set-2.0.zip
      - https://lindat.mff.cuni.cz/repository/xmlui/bitstream/handle/11234/1-2122/khresmoi-summary-test-set-2.0.zip
    member: khresmoi-summary-test-set-2.0/khresmoi-summary-test.{lang}
    note: >-
      the biomedical test is Khresmoi Summary, a stand-in. WMT's Medline sets can only be fetched by hand.

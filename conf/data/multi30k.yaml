# Image captions, with news as the out-of-domain test. data.tgt may also be fr or cs.
name: multi30k
src: en
tgt: de
train:
  url: https://raw.githubusercontent.com/multi30k/dataset/a3d2e0d26b56f3846f66a952536ffed4e401d05a/data/task1/raw/train.{lang}.gz
  hash:
    en: sha256:d79cfa999dd4c51d2cb42499b6796d5a882c3a8a961923c25a898c90f8bbd56f
    de: sha256:726e39b2fa9eb9ffb6dc763fb35a179f80fae06ffc5d28b6ace5faa883de28a6
    fr: sha256:622e75069e9f4c577425c4f277116ce66e63a2401c0a2312d90073cb12379a3c
    cs: sha256:a65adb8b32e3bc664f21ecba7a6e7f6950fd1f405e135f7c312faabdb6255077
valid:
  url: https://raw.githubusercontent.com/multi30k/dataset/a3d2e0d26b56f3846f66a952536ffed4e401d05a/data/task1/raw/val.{lang}.gz
  hash:
    en: sha256:14f7d25ddd868909a9213e361768460edcacdd6ab9d1e77b92560dc10c10dc28
    de: sha256:f0cba2f995189cf5770f29a8a9a537a3ad3f51657ad873405082ff6863a5e75a
    fr: sha256:ca3106f1a72390591d25f6c45cb4cd39dec4cd3f123e099748a3ce5256c160e9
    cs: sha256:b63226e05c4bd5dd6a42897d74b86a1b9d2c31498252c572b1ea7f7996927fcc
test:
  url: https://raw.githubusercontent.com/multi30k/dataset/a3d2e0d26b56f3846f66a952536ffed4e401d05a/data/task1/raw/test_2016_flickr.{lang}.gz
  hash:
    en: sha256:611d361c6334bc7246101d48097c13cf5c4413c5befc793cc629934359d532d9
    de: sha256:9204244e408ccb38d2a55cfcd344df15005fc42a07a6e55ca6c52b6ababb8cc8
    fr: sha256:6d326e188d259fb1d04ac19eae3af956559b3a0b93d7635e56c90987c40c8b90
    cs: sha256:200a4a74cc9560f051924abb9803be008d1908d77f747e9141aeb86dfd2797f1
tests:
  ntrex:
    url: https://raw.githubusercontent.com/MicrosoftTranslator/NTREX/8561f6a622db9edad1217683e5c83daefd8bb2bf/NTREX-128/newstest2019-{lang}.txt
    codes: {en: src.eng, de: ref.deu, fr: ref.fra, cs: ref.ces}
    hash:
      en: sha256:389e8f5796c66db4f646dfad33e1ec622d74767af5ef112b42a1f2cd814df3cc
      de: sha256:259d7406a07b63e6b5b9c4a22fb76b85e2578a3fa0a4e541a50f4f7348e5c1b2
      fr: sha256:1dd80d337f6a75c6ed579a95f09ca9b85d87d6e488d0a428c5f89cca99553136
      cs: sha256:2195d2ebf7e6ea69246681765cb1e274d9b4ba038d55ebd057d93eb60a8c5a93

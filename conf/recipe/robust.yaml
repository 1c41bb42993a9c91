# @package _global_
# The default training. The model learns to copy unknown words and placeholders, and not to loop or stop short.
#
# copying_start   Cross-attention's output projection starts as the inverse of its value projection. Other operations
#                 start at a tenth of their scale. The untrained model then writes the token that it attends to.
# invented_words  In this share of the pairs, up to four words and their translations each become one invented word or
#                 number on both sides, afresh in every epoch. The lexicon says which words translate one another. The
#                 commonest words are spared, and text written without spaces is left as it is.
# slots           In this share of the pairs, the numbers and placeholders that both sides have become single tokens. So
#                 do some aligned words, since few corpora have enough placeholders.
recipe:
  name: robust
  copying_start: true
  invented_words: 0.3
  slots: 0.9
  pool_size: 8192  # training waits for the first pool
data:
  vocab_size: auto
model:
  width: auto
  ffn: auto
  dropout: auto
train:
  optimizer: muon
  steps: auto
  validate_every: auto
  lr: auto
  lr_warmup: auto
  lr_decay: linear
  weight_decay: auto
decode:
  beam: 2  # with a lexicon, 4 takes half as long again and gains only 0.1 chrF++
  repeat_penalty: 2.0
  length_penalty: 2.0  # small models stop short on unfamiliar text
  real_text: true

# @package _global_
# One vector for each training sentence, as in equation 4. The table stays in main memory, and must fit there.
perturbation:
  name: example
method:
  judge_on: train
imitation:
  unknown_words: 0.0  # a sentence that changes cannot keep a vector

"""The ids that the vocabulary, the model and the decoder agree on."""

PAD, UNK, BOS, EOS = range(4)

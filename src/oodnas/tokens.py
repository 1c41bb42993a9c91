"""The special tokens, whose ids the vocabulary, the model and the decoder agree on."""

SPECIAL_PIECES = ("<pad>", "<unk>", "<s>", "</s>")  # every vocabulary begins with these
PAD, UNK, BOS, EOS = range(len(SPECIAL_PIECES))
NEVER_GENERATED = (PAD, UNK, BOS)

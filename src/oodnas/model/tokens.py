"""The special tokens, whose ids the vocabulary, the model and the decoder agree on."""

SPECIAL_PIECES = ("<pad>", "<unk>", "<s>", "</s>")  # every vocabulary begins with these
PAD, UNK, BOS, EOS = range(len(SPECIAL_PIECES))
FIRST_BYTE = len(SPECIAL_PIECES)  # then come the 256 bytes, in order
NEVER_GENERATED = (PAD, UNK, BOS)

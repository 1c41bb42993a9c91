"""The layout of the offers: what the lexicon proposes for a sentence, as the model reads it.

Each source word has a few candidates: itself, its translations, and that of a phrase which ends in it. The offers are
the subword pieces of all the candidates in order, as [sentences, pieces, fields] integers. Trained models rely on this.
"""

from enum import IntEnum


class Field(IntEnum):
    TOKEN = 0  # the piece's id; PAD at padding
    WORD = 1  # which word of the sentence the candidate is for. The end of the sentence counts as one
    ANCHOR = 2  # the place in the source of that word's first piece
    KIND = 3
    DEPTH = 4  # how many of the candidate's pieces come before this one, up to 2
    COMPLETES = 5  # 1 if the word counts as translated once this piece is written. Only its ending may follow
    SPAN = 6  # how many earlier words the candidate translates too
    CHANCE = 7  # the candidate's probability, in steps
    EVIDENCE = 8  # how often the word was seen in training, in steps
    MINOR = 9  # 1 for punctuation and the commonest words, which a translation may well lack


class Kind(IntEnum):
    COPY = 0
    BEST = 1
    SECOND = 2
    THIRD = 3
    PHRASE = 4
    RELATIVE = 5  # the translation of a word with the same stem


# How many values each field has, from KIND on.
SIZES = dict(zip(list(Field)[Field.KIND :], (len(Kind), 3, 2, 3, 8, 7, 2), strict=True))

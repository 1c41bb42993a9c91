"""Bits per character: how surprised a model is by the references. It is comparable across vocabularies."""

import math
from collections.abc import Sequence

from oodnas.data.text import Pair
from oodnas.data.token_store import TokenPairs
from oodnas.decoding.translator import Translator
from oodnas.model.precision import full_precision
from oodnas.training.validation import mean_nll

_LONGEST = 2048  # characters; longer pairs are left out, the same ones for every model
_BATCH_TOKENS = 1024


def bits_per_character(translator: Translator, pairs: Sequence[Pair]) -> float | None:
    if not (pairs := [pair for pair in pairs if max(map(len, pair)) <= _LONGEST]):
        return None
    tokens = TokenPairs.encode(pairs, translator.tokenizer, max_tokens=2**31)
    with full_precision():
        nats = mean_nll(translator.model, tokens, _BATCH_TOKENS) * len(tokens.target.tokens)
    return nats / math.log(2) / sum(len(reference) for _, reference in pairs)

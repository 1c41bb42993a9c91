"""Translating a corpus and scoring the result."""

from collections.abc import Sequence
from itertools import compress
from typing import Any

from oodnas.data.text import Pair
from oodnas.decoding.translator import Translator
from oodnas.evaluation.likelihood import bits_per_character
from oodnas.evaluation.scores import score

_VALIDATION_PAIRS = 1000  # the most that are translated to make a choice


def translate_and_score(
    translator: Translator, pairs: Sequence[Pair], name: str, **decoding: Any
) -> tuple[list[str], dict[str, Any]]:
    """Every source is translated, but a pair with an empty side is not scored."""
    translations = translator.translate((source for source, _ in pairs), progress=f"Translating {name}", **decoding)
    whole = [pair for pair in pairs if all(pair)]
    scores = score(list(compress(translations, map(all, pairs))), whole, translator.config.tgt)
    return translations, scores | {"bits_per_character": bits_per_character(translator, whole)}


def validation_scores(translator: Translator, pairs: Sequence[Pair], name: str) -> dict[str, Any]:
    return translate_and_score(translator, pairs[:_VALIDATION_PAIRS], name)[1]


def validation_chrf(translator: Translator, pairs: Sequence[Pair], name: str) -> float:
    pairs = pairs[:_VALIDATION_PAIRS]
    translations = translator.translate((source for source, _ in pairs), progress=f"Translating {name}")
    return float(score(translations, pairs, translator.config.tgt)["chrf"])

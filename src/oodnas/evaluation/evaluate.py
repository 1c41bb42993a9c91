"""Translating a corpus and scoring the result."""

from collections.abc import Sequence
from itertools import compress
from typing import Any, cast

from oodnas.data.text import Pair
from oodnas.decoding.base_translator import BaseTranslator, Options
from oodnas.evaluation.scores import score

_VALIDATION_PAIRS = 1000  # the most that are translated to make a choice


def translate_and_score(
    translator: BaseTranslator, pairs: Sequence[Pair], name: str, **decoding: Any
) -> tuple[list[str], dict[str, Any]]:
    """Every source is translated, but a pair with an empty side is not scored."""
    decoding = {"progress": f"Translating {name}"} | decoding
    translations = translator.translate((source for source, _ in pairs), **decoding)
    whole = [pair for pair in pairs if all(pair)]
    scores = score(list(compress(translations, map(all, pairs))), whole, translator.config.tgt)
    text = translator.text_options(cast(Options, decoding))
    handling = [key for key in ("split", "protect", "glossary") if getattr(text, key, None)]
    return translations, scores | {"bits_per_character": _bits_per_character(translator, whole), "text": handling}


def _bits_per_character(translator: BaseTranslator, pairs: Sequence[Pair]) -> float | None:
    """An exported model has no pass over whole sentences, and must not bring in torch."""
    if not hasattr(translator, "model"):
        return None
    from oodnas.evaluation.likelihood import bits_per_character

    return bits_per_character(cast(Any, translator), pairs)


def validation_scores(translator: BaseTranslator, pairs: Sequence[Pair], name: str) -> dict[str, Any]:
    return translate_and_score(translator, pairs[:_VALIDATION_PAIRS], name)[1]


def validation_chrf(translator: BaseTranslator, pairs: Sequence[Pair], name: str) -> float:
    pairs = pairs[:_VALIDATION_PAIRS]
    translations = translator.translate((source for source, _ in pairs), progress=f"Translating {name}")
    return float(score(translations, pairs, translator.config.tgt)["chrf"])

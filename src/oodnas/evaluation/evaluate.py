"""Putting a translator through one test."""

from collections.abc import Sequence
from typing import Any

from oodnas.data.text import Pair
from oodnas.decoding.translator import Translator
from oodnas.evaluation.likelihood import bits_per_character
from oodnas.evaluation.scores import score


def translate_and_score(
    translator: Translator, pairs: Sequence[Pair], name: str, **decoding: Any
) -> tuple[list[str], dict[str, Any]]:
    translations = translator.translate((source for source, _ in pairs), progress=f"Translating {name}", **decoding)
    scores = score(translations, pairs, translator.config.tgt)
    return translations, scores | {"bits_per_character": bits_per_character(translator, pairs)}

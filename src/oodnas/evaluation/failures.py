"""Two ways in which small models fail out of domain that BLEU hides: they loop, and they lose what should be copied."""

import re
from collections import Counter
from collections.abc import Callable, Sequence

from oodnas.data.text import Pair

_LOOP = re.compile(r"(.{2,80}?)\1\1")
_PLACEHOLDER = re.compile(
    r"%(?:\(\w+\)|\d+\$)?[-+#0]?\d*(?:\.\d+)?l{0,2}[sdiufxgr]|%\d+|\$?\{\{?\s*[\w.]*\s*\}\}?|#[A-Z_]+#|</?\w+/?>"
)
_NUMBER = re.compile(r"\d+(?:[.,:]\d+|[ \u00a0\u202f]\d{3}(?!\d))*")


def loops(text: str) -> bool:
    """Whether some stretch with a letter in it comes three times running."""
    return any(any(map(str.isalpha, found[1])) for found in _LOOP.finditer(f"{text} "))


def _numbers(text: str) -> list[str]:
    """By their digits alone, since languages write 1,000.5 in different ways."""
    return [re.sub(r"\D", "", number) for number in _NUMBER.findall(_PLACEHOLDER.sub(" ", text))]


def _lost(find: Callable[[str], list[str]], translations: Sequence[str], pairs: Sequence[Pair]) -> float | None:
    """The percentage missing of those that the reference keeps from the source. None where there are none."""
    lost = due = 0
    for translation, (source, reference) in zip(translations, pairs, strict=True):
        kept = Counter(find(source)) & Counter(find(reference))
        due += kept.total()
        lost += (kept - Counter(find(translation))).total()
    return 100 * lost / due if due else None


def failure_rates(translations: Sequence[str], pairs: Sequence[Pair]) -> dict[str, float | None]:
    looping = sum(loops(text) and not any(map(loops, pair)) for text, pair in zip(translations, pairs, strict=True))
    return {
        "looping": 100 * looping / len(pairs),
        "lost_numbers": _lost(_numbers, translations, pairs),
        "lost_placeholders": _lost(_PLACEHOLDER.findall, translations, pairs),
    }

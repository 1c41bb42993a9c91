"""Whether two texts are in the same language, by how often they use each run of three letters."""

import math
from collections import Counter
from collections.abc import Iterable

from oodnas.data.text import WORD_OR_CHARACTER


def trigrams(lines: Iterable[str]) -> Counter[str]:
    words = (f" {word} " for line in lines for word in WORD_OR_CHARACTER.findall(line.casefold()) if not word.isdigit())
    return Counter(word[start : start + 3] for word in words for start in range(len(word) - 2))


def likeness(first: Counter[str], second: Counter[str]) -> float:
    """Return the cosine of the counts: 0.5 to 1 between domains of one language, and 0.1 to 0.5 between languages."""
    norms = math.hypot(*first.values()) * math.hypot(*second.values())
    return sum(count * second[gram] for gram, count in first.items()) / norms if norms else 0.0

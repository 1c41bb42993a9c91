"""What a corpus is like, and how far it lies from a training corpus."""

import random
from collections import Counter
from dataclasses import dataclass, field

import numpy as np
import regex

from oodnas.data.corpus import Corpus
from oodnas.data.text import Pair

_SAMPLES = 3
_WORD = regex.compile(r"[\p{L}\p{M}]+")  # tone marks belong to their words


@dataclass
class Profile:
    pairs: int = 0
    empty: int = 0
    lengths: tuple[Counter[int], Counter[int]] = field(default_factory=lambda: (Counter(), Counter()))  # in words
    words: tuple[Counter[str], Counter[str]] = field(default_factory=lambda: (Counter(), Counter()))
    samples: list[Pair] = field(default_factory=list)

    def length_quantiles(self, side: int, shares: list[float]) -> list[int]:
        lengths, counts = zip(*sorted(self.lengths[side].items()), strict=True)
        return [lengths[index] for index in np.searchsorted(np.cumsum(counts), np.multiply(shares, self.pairs))]

    def unseen_share(self, training: "Profile", side: int) -> float:
        """The share of this side's running words that `training` never has, in any letter case."""
        words, known = self.words[side], training.words[side]
        return sum(count for word, count in words.items() if word not in known) / max(words.total(), 1)


def profile(corpus: Corpus, count_words: bool) -> Profile:
    found, rng = Profile(), random.Random(0)
    for pair in corpus.pairs(lambda count: setattr(found, "empty", count)):
        found.pairs += 1
        for side, text in enumerate(pair):
            found.lengths[side][len(text.split())] += 1
            if count_words:
                found.words[side].update(_WORD.findall(text.casefold()))
        if len(found.samples) < _SAMPLES:
            found.samples.append(pair)
        elif (place := rng.randrange(found.pairs)) < _SAMPLES:
            found.samples[place] = pair
    return found

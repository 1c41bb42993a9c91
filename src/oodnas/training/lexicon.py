"""Which words of a sentence pair translate one another, judged by how often they occur together."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from oodnas.data.text import WORD, Pair

_WEAKEST = 0.2  # the lowest Dice coefficient that counts as a translation
_COMMON = 0.05  # a word in a larger share of the sentences is a function word, which every domain has


class Lexicon:
    def __init__(self, pairs: Sequence[Pair]) -> None:
        self.strengths: dict[str, dict[str, float]] = defaultdict(dict)  # by source word, then by target word
        self.common: set[str] = set()
        self.words: list[str] = []  # of the source language
        if all(any(WORD.search(pair[side]) for pair in pairs) for side in (0, 1)):
            self._learn(pairs)

    def _learn(self, pairs: Sequence[Pair]) -> None:
        from sklearn.feature_extraction.text import CountVectorizer  # it is slow to import

        counters = [CountVectorizer(analyzer=WORD.findall, binary=True, dtype=np.int32) for _ in range(2)]
        source, target = (counter.fit_transform(pair[side] for pair in pairs) for side, counter in enumerate(counters))
        words, translations = (counter.get_feature_names_out() for counter in counters)
        word_counts, translation_counts = np.ravel(source.sum(0)), np.ravel(target.sum(0))
        together = (source.T @ target).tocoo()
        dice = 2 * together.data / (word_counts[together.row] + translation_counts[together.col])
        sure = (dice >= _WEAKEST) & (together.data > 1)
        for row, column, strength in zip(together.row[sure], together.col[sure], dice[sure], strict=True):
            self.strengths[words[row]][translations[column]] = float(strength)
        self.common = set(words[word_counts > _COMMON * len(pairs)])
        self.words = [word for word in words if not word.isdecimal()]

    def links(self, pair: Pair) -> list[Pair]:
        """Return source words with their translations, matched greedily by strength. Common words are left out."""
        words, translations = (set(WORD.findall(side)) for side in pair)
        offers = [(np.inf, word, word) for word in words & translations]
        for word in words & self.strengths.keys():
            strengths = self.strengths[word]
            for other in strengths.keys() & translations:
                offers.append((strengths[other], word, other))
        linked: dict[str, str] = {}
        for _, word, translation in sorted(offers, reverse=True):
            if word not in linked and translation not in linked.values():
                linked[word] = translation
        return [link for link in linked.items() if link[0] not in self.common]

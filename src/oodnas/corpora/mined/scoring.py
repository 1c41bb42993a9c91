"""Telling translations from the noise in mined text. All that it knows is learned from a sample of the corpus."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from oodnas.corpora.mined.bags import Bags, bags_of, totals
from oodnas.corpora.mined.languages import LanguageCheck
from oodnas.corpora.mined.links import FOLDS, Links
from oodnas.corpora.text import Pair

_ROUNDS = 3
_TRUSTED = 0.95  # the share of shuffled pairs that a pair must beat, to be learned from in the next round
_CLEAR = 0.99  # and to be clearly a translation
_FEWEST_CLEAR, _ENOUGH = 0.02, 400  # a share of the pairs, and how many whole sentences a warning needs
_NOISE_COST = 2.0  # of keeping a bad pair, relative to losing a good one


class PairScorer:
    """Scores pairs, and knows the `least` score of a translation.

    Shuffling the sample shows how noise scores, and so how much of the corpus is noise. The bar makes the fewest
    mistakes at that share. A clean corpus therefore has a very low one, and one that is too small to tell has none.
    """

    def __init__(self, sample: Sequence[Pair], hashes: Any) -> None:
        """`hashes` assign the pairs to folds, and must do so alike when they are scored."""
        self.size = int(np.clip(16 * len(sample), 2**13, 2**18))
        sources, targets = self._bags(sample)
        self.languages = LanguageCheck(sources, targets), LanguageCheck(targets, sources)
        own = ~self._is_foreign(sources, targets)
        own |= ~own.any()
        sources, targets, folds = sources[own], targets[own], hashes[own] % FOLDS
        others = _neighbours(folds, totals(targets, 1))
        trusted = np.ones(len(folds), bool)
        for _ in range(_ROUNDS):
            self.links = Links(sources, targets, folds, trusted)
            real, shuffled = (self.links.scores(sources, side, folds).min(1) for side in (targets, targets[others]))
            trusted, earlier = real > np.quantile(shuffled, _TRUSTED), trusted
            if trusted.mean() > 0.8 * earlier.mean():
                break
        clear = np.mean(real > np.quantile(shuffled, _CLEAR)) - (1 - _CLEAR)
        self.least = _bar(np.sort(real), np.sort(shuffled), clear)
        self.is_unrelated = bool(clear < _FEWEST_CLEAR and (totals(sources, 1) > 3).sum() >= _ENOUGH)

    def __call__(self, chunk: tuple[Sequence[Pair], Any]) -> tuple[Any, Any]:
        """Return whether each pair has a side in the wrong language, and its score."""
        sides = self._bags(chunk[0])
        return self._is_foreign(*sides), self.links.scores(*sides, chunk[1] % FOLDS).min(1)

    def _bags(self, pairs: Sequence[Pair]) -> tuple[Bags, Bags]:
        return bags_of([source for source, _ in pairs], self.size), bags_of([target for _, target in pairs], self.size)

    def _is_foreign(self, sources: Bags, targets: Bags) -> Any:
        return self.languages[0].is_foreign(sources) | self.languages[1].is_foreign(targets)


def _neighbours(folds: Any, lengths: Any) -> Any:
    """Return for each pair another of its fold and length, since mining matches sentences of like lengths."""
    order = np.lexsort((np.random.default_rng(0).random(len(folds)), lengths, folds))
    others = np.empty_like(order)
    others[order] = np.roll(order, 1)
    return others


def _bar(real: Any, shuffled: Any, clear: float) -> float:
    """The scores are sorted. There is no bar unless most good pairs are `clear` translations."""
    below = np.arange(len(real)) / len(real)
    shuffled_below = shuffled.searchsorted(real) / len(shuffled)
    noise = min(np.mean(real <= np.quantile(shuffled, 0.3)) / np.mean(shuffled <= np.quantile(shuffled, 0.3)), 1)
    if clear < max((1 - noise) / 2, _FEWEST_CLEAR):
        return -np.inf
    mistakes = below - noise * shuffled_below + _NOISE_COST * noise * (1 - shuffled_below)
    return float(real[mistakes.argmin()])

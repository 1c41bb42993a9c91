"""Finding sentences in the wrong language, with no model of any language: the commonest one is taken to be right."""

from typing import Any

import numpy as np

from oodnas.corpora.mined.bags import Bags, totals

_CLUSTERS, _ROUNDS, _MOST_SENTENCES, _MOST_STEMS = 8, 12, 20_000, 3000
_FEWEST_STEMS = 4  # in a sentence that is clustered
_SMALLEST = 40  # sentences in a cluster. Fewer share few stems with any other
_SHARED = 0.22  # of their stems. Two domains of one language share more than this, and two languages less
_MARGIN = 7.0  # nats


class LanguageCheck:
    """Clusters one side's sentences by their stems. A cluster that shares few stems with the others is foreign."""

    def __init__(self, side: Bags, other_side: Bags) -> None:
        side = side[totals(side, 1) >= _FEWEST_STEMS][:_MOST_SENTENCES]
        self.stems = np.argsort(-totals(side, 0) - totals(other_side[:_MOST_SENTENCES], 0), kind="stable")[:_MOST_STEMS]
        counts, sizes = _clusters(side[:, self.stems])
        counts, sizes = np.vstack([counts, totals(other_side[:, self.stems], 0)]), np.append(sizes, 0)
        shares = counts / np.maximum(counts.sum(1, keepdims=True), 1)
        are_alike = np.minimum(shares[:, None], shares).sum(2) > _SHARED
        is_own = are_alike[(are_alike @ sizes + sizes / 2).argmax()]
        is_own[:-1] |= sizes[:-1] < _SMALLEST
        own = counts[:-1][is_own[:-1]].sum(0)
        floor = 0.1 / len(self.stems)
        self.odds = np.log((shares[~is_own] + floor) / (own / max(own.sum(), 1) + floor)).T * own.any()

    def is_foreign(self, sentences: Bags) -> Any:
        return (sentences[:, self.stems] @ self.odds).max(1, initial=0) > _MARGIN


def _clusters(sentences: Bags) -> tuple[Any, Any]:
    """Fit a mixture of unigram models. Return each one's counts of stems, and its number of sentences."""
    members = np.random.default_rng(0).dirichlet(np.ones(_CLUSTERS), sentences.shape[0])
    for _ in range(_ROUNDS):
        counts = sentences.T @ members + 0.1
        merits = sentences @ np.log(counts / counts.sum(0))
        members = np.exp(merits - merits.max(1, keepdims=True))
        members /= members.sum(1, keepdims=True)
    return (sentences.T @ members).T, members.sum(0)

"""How well a pair's words match, by a table of stems that occur together more often than chance would have it."""

from typing import Any

import numpy as np
from scipy.sparse import csr_matrix, identity

from oodnas.corpora.cleaning import ranks_within
from oodnas.corpora.mined.bags import Bags, totals

FOLDS = 5

_PARTNERS = 3  # of one stem
_LEAST_DICE, _LEAST_EVIDENCE = 0.02, 5.0  # of a link; the evidence is a log-likelihood ratio
_COPIED = 0.1  # the chance that an unknown stem is on both sides of a good pair


class Links:
    """Learns from the `trusted` pairs. A pair is scored by the other folds' table, or its rare words would match."""

    def __init__(self, sources: Bags, targets: Bags, folds: Any, trusted: Any) -> None:
        sources, targets, folds = sources[trusted], targets[trusted], folds[trusted]
        together = (sources.T @ targets).tocsr()
        together.data[together.data < 2] = 0
        together.eliminate_zeros()
        self.tables = [
            _Table(sources[folds != fold], targets[folds != fold], together - part.multiply(together.sign()))
            for fold in range(FOLDS)
            for part in [sources[folds == fold].T @ targets[folds == fold]]
        ]

    def scores(self, sources: Bags, targets: Bags, folds: Any) -> Any:
        """Return the log odds that the target translates the source's stems, and the reverse: [pairs, 2]."""
        scores = np.zeros((len(folds), 2))
        for fold, table in enumerate(self.tables):
            scores[folds == fold] = table.scores(sources[folds == fold], targets[folds == fold])
        return scores


class _Table:
    def __init__(self, sources: Bags, targets: Bags, together: Any) -> None:
        count, seen = max(sources.shape[0], 1), (totals(sources, 0), totals(targets, 0))
        cells = together.tocoo()
        ours, theirs = seen[0][cells.row], seen[1][cells.col]
        by_chance, dice = ours * theirs / count + 1e-9, 2 * cells.data / (ours + theirs + 1)
        evidence = cells.data * np.log(cells.data / by_chance + 1e-9) - cells.data + by_chance
        kept = (cells.data >= np.maximum(by_chance, 2)) & (dice > _LEAST_DICE) & (evidence > _LEAST_EVIDENCE)
        rows, columns, merit = cells.row[kept], cells.col[kept], (dice * evidence)[kept]
        kept = (ranks_within(rows, -merit) < _PARTNERS) & (ranks_within(columns, -merit) < 2 * _PARTNERS)
        links = csr_matrix((np.ones(kept.sum()), (rows[kept], columns[kept])), together.shape)
        links = (links + identity(together.shape[0])).sign()
        self.links = links.T.tocsr(), links  # from the other side's stems to each side's
        self.weights = []
        for side, (own, other) in enumerate(((sources, targets), (targets, sources))):
            hits = totals(own.multiply((other @ self.links[side]).sign()), 0)
            chance = ((seen[1 - side] + 1) / count @ self.links[side]).clip(max=0.9)
            good = np.maximum((np.maximum(hits - 1, 0) + _COPIED) / (seen[side] + 1), chance)
            missed = np.log((1 - good) / (1 - chance))
            self.weights.append((np.log(good / chance) - missed, missed))

    def scores(self, *sides: Bags) -> Any:
        matched = (sides[side].multiply((sides[1 - side] @ self.links[side]).sign()) for side in (0, 1))
        scores = [
            own @ hit + side @ missed for own, side, (hit, missed) in zip(matched, sides, self.weights, strict=True)
        ]
        return np.stack(scores, 1)

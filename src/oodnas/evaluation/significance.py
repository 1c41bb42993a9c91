"""Could a difference be luck? Of the seeds, by a t-test; of the test sentences, by a paired bootstrap."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sacrebleu.metrics.chrf import CHRF

from oodnas.evaluation.tokenizers import bleu_for

RESAMPLES = 1000

Scores = NDArray[np.float64]


def t_test(first: Sequence[float], second: Sequence[float]) -> float | None:
    """The p of Student's two-sided test. None without two seeds a side, or with no spread to judge by."""
    from scipy.stats import ttest_ind_from_stats  # slow to import

    if min(len(first), len(second)) < 2:
        return None
    if len(set(first)) == len(set(second)) == 1:
        return 1.0 if first[0] == second[0] else None
    summaries: list[Any] = [x for v in (first, second) for x in (np.mean(v), np.std(v, ddof=1), len(v))]
    return float(ttest_ind_from_stats(*summaries).pvalue)


class Resampler:
    """Scores any system on the same seeded resamples of one test set."""

    def __init__(self, references: Sequence[str], metric: str, language: str) -> None:
        self.metric = (
            bleu_for(language, references) if metric == "bleu" else CHRF(word_order=2, references=[references])
        )
        count = len(references)
        self.counts = np.random.default_rng(0).multinomial(count, np.full(count, 1 / count), RESAMPLES).astype(float)

    def scores(self, seeds: Sequence[Sequence[str]]) -> Scores:
        """The corpus score on each resample, averaged over the translations of each seed."""
        statistics = (np.array(self.metric._extract_corpus_statistics(lines, None), float) for lines in seeds)
        totals = ((self.counts @ sentences).astype(int).tolist() for sentences in statistics)
        scores = [[self.metric._compute_score_from_stats(row).score for row in rows] for rows in totals]
        return np.asarray(np.sort(scores, axis=0).mean(axis=0))  # sorted, so that the seeds' order cannot round


class Bootstrap(NamedTuple):
    p: float
    low: float  # the 95% interval of the difference
    high: float


def paired_bootstrap(first: Scores, second: Scores, observed: float) -> Bootstrap:
    """Two-sided. Ties count against a difference, so identical systems get p = 1."""
    differences = first - second
    as_extreme = np.abs(differences - differences.mean()) >= abs(observed) - 1e-9
    low, high = np.percentile(differences, [2.5, 97.5])
    return Bootstrap((int(as_extreme.sum()) + 1) / (len(differences) + 1), float(low), float(high))

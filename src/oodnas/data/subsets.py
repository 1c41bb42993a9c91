"""Choosing some of a corpus's pairs, the same ones every time."""

from collections.abc import Sequence
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from oodnas.data.cleaning import Mask, Survey
from oodnas.data.corpus import Corpus
from oodnas.errors import DataError


def lowest(keys: NDArray[Any], among: Mask, count: int) -> Mask:
    """The `count` pairs of `among` with the lowest keys. Of those that tie, the first."""
    if among.sum() <= count:
        return among.copy()
    values = keys[among]
    values.partition(count - 1)
    chosen: Mask = among & (keys < values[count - 1])
    chosen[np.flatnonzero(among & (keys == values[count - 1]))[: count - chosen.sum()]] = True
    return chosen


def choose_subset(survey: Survey, corpora: Sequence[Corpus], count: int, seed: int) -> Mask:
    """The best-scored pairs where every corpus has scores, and otherwise a seeded draw."""
    readers = [corpus.scores for corpus in corpora if corpus.scores]
    if len(readers) < len(corpora):
        return lowest(np.random.default_rng(seed).random(len(survey.kept), np.float32), survey.kept, count)
    scores = np.fromiter(chain.from_iterable(read() for read in readers), np.float32)
    if len(scores) != len(survey.kept):
        labels = ", ".join(corpus.label for corpus in corpora)
        raise DataError(f"{labels} has {len(survey.kept)} pairs but {len(scores)} scores. Get a fresh copy.")
    return lowest(np.nan_to_num(-scores, nan=np.inf), survey.kept, count)

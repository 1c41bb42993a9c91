"""Sentences as bags of hashed stems, which both languages share."""

from collections.abc import Sequence
from itertools import chain
from typing import Any
from zlib import crc32

import numpy as np
import regex
from scipy.sparse import csr_matrix

from oodnas.corpora.text import UNSPACED

Bags = Any  # a sparse [sentences, stems] matrix of ones

_LETTER = rf"[[\p{{L}}\p{{M}}\d]--[{UNSPACED}]]"
_STEM = regex.compile(rf"(?<!{_LETTER}){_LETTER}{{1,5}}|[{UNSPACED}]", regex.VERSION1)


def bags_of(sentences: Sequence[str], size: int) -> Bags:
    """A stem is a word's first five characters, or one character of a script without spaces."""
    stems = [" ".join(_STEM.findall(sentence.lower())).encode().split() for sentence in sentences]
    columns = np.fromiter(map(crc32, chain.from_iterable(stems)), np.int64) % size
    bags = csr_matrix((np.ones(len(columns)), columns, np.cumsum([0, *map(len, stems)])), (len(stems), size))
    bags.sum_duplicates()
    return bags.sign()


def totals(bags: Bags, axis: int) -> Any:
    """Return each stem's number of sentences for axis 0, or each sentence's number of stems for axis 1."""
    return np.asarray(bags.sum(axis)).ravel()

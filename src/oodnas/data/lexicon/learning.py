"""Learning a lexicon from the training pairs, on top of what is known from a word list or an earlier model."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np

from oodnas.corpora.text import Pair
from oodnas.data.lexicon.counting import Counts, count_translations
from oodnas.data.lexicon.table import Entry, Lexicon
from oodnas.data.lexicon.words import MOST_WORDS, TOKEN, joined, key_of
from oodnas.data.token_store import Indices, TokenPairs
from oodnas.data.tokenizer import Tokenizer

FOLDS = 10

# Aligning takes memory for each pair of a source and a target piece, so a corpus is aligned in blocks of this many.
_BLOCK_CELLS, _MOST_BLOCKS = 80_000_000, 8
_MOST_TRANSLATIONS = 3
_LEAST_PERCENT, _LEAST_PHRASE_PERCENT = 3, 25
_LISTED = 2  # a word list's entry counts as this many occurrences
_SEVERAL_WORDS = 0.2  # the weight of a listed sense of several words, which is often an explanation


class LearnedLexicons:
    """The lexicon of the whole corpus, and for each tenth of the corpus that of the other nine.

    A network that trains with the latter meets as many unknown words and wrong entries as new text will have.
    """

    def __init__(self, pairs: TokenPairs, tokenizer: Tokenizer, known: Lexicon | None = None) -> None:
        self.folds = np.arange(len(pairs)) * FOLDS // len(pairs)
        self._known = known or Lexicon({})
        plain = Tokenizer(tokenizer.model)  # the pairs have been through Moses already
        self._counts = [
            count_translations(pairs.take(rows).decode(plain), self.folds[rows], FOLDS) for rows in _blocks(pairs)
        ]

    @cached_property
    def whole(self) -> Lexicon:
        return Lexicon(dict(_Entries(self._counts, self._known.learned, None).found()), self._known.fixed)

    def without(self, fold: int) -> Lexicon:
        return Lexicon(_Entries(self._counts, self._known.learned, fold), self._known.fixed, self.whole)


class _Entries(Mapping[str, Entry]):
    """Works out an entry when it is asked for, from the counts of all folds but one."""

    def __init__(self, counts: Sequence[Counts], known: Mapping[str, Entry], left_out: int | None) -> None:
        self.counts, self.known = counts, known
        self.folds = (np.arange(FOLDS) != left_out).astype(np.float32)

    def get(self, key: str, default: Any = None) -> Any:
        seen, links = 0.0, Counter[str]()
        if known := self.known.get(key):
            seen, links = known.seen, Counter({own: known.seen * share / 100 for own, share in known.translations})
        for counts in self.counts:
            occurrences, own = counts.of(key, self.folds)
            seen += occurrences
            links.update(dict(own))
        return (seen and _entry(key, round(seen), links)) or default

    def found(self) -> Iterator[tuple[str, Entry]]:
        counted = dict.fromkeys(chain.from_iterable(counts.sources for counts in self.counts))
        yield from (item for item in self.known.items() if item[0] not in counted)
        yield from ((key, entry) for key in counted if (entry := self.get(key)))

    def __getitem__(self, key: str) -> Entry:
        if not (entry := self.get(key)):
            raise KeyError(key)
        return Entry(*entry)

    def __iter__(self) -> Iterator[str]:
        return (key for key, _ in self.found())

    def __len__(self) -> int:
        return sum(1 for _ in self.found())


def _entry(key: str, seen: int, links: Mapping[str, float]) -> Entry | None:
    """A word keeps its best translation, however weak. A phrase is kept only if it has a usual one."""
    ranked = sorted(links, key=links.__getitem__, reverse=True)[: 1 if " " in key else _MOST_TRANSLATIONS]
    shares = [(own, min(round(100 * links[own] / seen), 100)) for own in ranked]
    if not shares or shares[0][1] < (_LEAST_PHRASE_PERCENT if " " in key else 1):
        return None
    return Entry(seen, (shares[0], *(one for one in shares[1:] if one[1] >= _LEAST_PERCENT)))


def _blocks(pairs: TokenPairs) -> list[Indices]:
    """Return the rows that are aligned together. Of a corpus that needs too many blocks, these are an even sample."""
    cells = int(np.diff(pairs.source.offsets) @ np.diff(pairs.target.offsets))
    count = min(-(-cells // _BLOCK_CELLS), len(pairs))
    return [np.arange(first, len(pairs), count) for first in range(min(count, _MOST_BLOCKS))]


def from_word_list(entries: Iterable[Pair], frequencies: Mapping[str, int]) -> Lexicon:
    """A sense is likelier the more often it is listed, and the more often the corpus's target side has it."""
    senses: dict[str, Counter[str]] = defaultdict(Counter)
    for source, target in entries:
        if len(words := TOKEN.findall(key_of(source))) <= MOST_WORDS and target.count(" ") < MOST_WORDS:
            weight = (_SEVERAL_WORDS if " " in target else 1) * (1 + frequencies.get(target, 0)) ** 0.25
            senses[joined(words)].update({target: weight})
    learned = {}
    for key, weights in senses.items():
        total = weights.total()
        if entry := _entry(key, _LISTED, {own: _LISTED * weight / total for own, weight in weights.items()}):
            learned[key] = entry
    return Lexicon(learned)

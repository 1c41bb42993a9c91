"""Learning a lexicon from the training pairs, on top of what is known from a word list or an earlier model."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping
from functools import cached_property, partial
from itertools import chain

import numpy as np

from oodnas.corpora.text import Pair
from oodnas.data.lexicon.alignment import Floats
from oodnas.data.lexicon.counting import count_translations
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
        counted = dict.fromkeys(chain.from_iterable(counts.sources for counts in self._counts))
        others = {key: entry for key, entry in self._known.learned.items() if key not in counted}
        folds = np.ones(FOLDS, np.float32)
        return Lexicon(others | {key: own for key in counted if (own := self._count(folds, key))}, self._known.fixed)

    def without(self, fold: int) -> Lexicon:
        return _Fold(self.whole, partial(self._count, (np.arange(FOLDS) != fold).astype(np.float32)))

    def _count(self, folds: Floats, key: str) -> Entry | None:
        """Work out an entry. `folds` has 1 for each fold that counts, or else 0."""
        seen, links = 0.0, Counter[str]()
        if known := self._known.learned.get(key):
            seen, links = known.seen, Counter({own: known.seen * share / 100 for own, share in known.translations})
        for counts in self._counts:
            occurrences, own = counts.of(key, folds)
            seen += occurrences
            links.update(dict(own))
        return _entry(key, round(seen), links) if seen else None


class _Fold(Lexicon):
    """Counts an entry only when it is asked for. It shares the word order and the common words of the `whole`."""

    def __init__(self, whole: Lexicon, count: Callable[[str], Entry | None]) -> None:
        super().__init__({}, whole.fixed)
        self.words, self.common, self._count = whole.words, whole.common, count

    def entry(self, key: str) -> Entry | None:
        return super().entry(key) or self._count(key)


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

"""Learning a lexicon from the training pairs, on top of what is known from a word list or an earlier model."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import cached_property, partial
from itertools import chain

import numpy as np

from oodnas.corpora.text import Pair
from oodnas.data.lexicon.alignment import Floats
from oodnas.data.lexicon.counting import Counts, count_translations
from oodnas.data.lexicon.table import WHOLE_WORD, Entry, Lexicon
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
_NEW_PAIR = 4  # beside an earlier model's counts, a new pair weighs as much as this many
_MOST_GUIDES = 5  # for one translation of a word


class Background(Lexicon):
    """An earlier model's lexicon, which guides the alignment of new pairs, and yields to them."""

    def guides(self, pairs: list[Pair]) -> Iterator[Pair]:
        """Yield what is known of the pairs' words, as pairs of its own. A few pairs cannot be aligned without it."""
        ours, theirs = ({key_of(word) for pair in pairs for _, word in self.split(pair[side])} for side in (0, 1))
        for key in self.words:
            seen, translations = self.learned[key]
            for own, share in translations:
                if key in ours or key_of(own) in theirs:
                    yield from [(key, own)] * min(round(seen * share / 100), _MOST_GUIDES)
        yield from (pair for pair in pairs if is_term(pair) and pair[0].islower())


def is_term(pair: Pair) -> bool:
    """Return whether the pair is a few words without punctuation, as an entry of a word list is."""
    sides = [WHOLE_WORD.findall(side) for side in pair]
    return max(map(len, sides)) <= MOST_WORDS and tuple(map(" ".join, sides)) == pair


class LearnedLexicons:
    """The lexicon of the whole corpus, and for each tenth of the corpus that of the other nine.

    A network that trains with the latter meets as many unknown words and wrong entries as new text will have.
    """

    def __init__(self, pairs: TokenPairs, tokenizer: Tokenizer, known: Lexicon | None = None) -> None:
        self.folds = np.arange(len(pairs)) * FOLDS // len(pairs)
        self._known = known or Lexicon({})
        plain = Tokenizer(tokenizer.model)  # the pairs have been through Moses already
        self._weight = _NEW_PAIR if isinstance(known, Background) else 1
        self._counts = [self._align(pairs.take(rows).decode(plain), self.folds[rows]) for rows in _blocks(pairs)]

    def _align(self, pairs: list[Pair], folds: Indices) -> Counts:
        if not isinstance(known := self._known, Background):
            return count_translations(pairs, folds, FOLDS)
        # The guides have a fold that is not counted. The stop before each one keeps it from being read as a sentence's
        # first word, whose spelling is not trusted.
        guides = [(f". {source}", f". {target}") for source, target in known.guides(pairs)]
        counts = count_translations(pairs + guides, np.append(folds, np.full(len(guides), FOLDS)), FOLDS + 1)
        return replace(counts, occurrences=counts.occurrences[:, :FOLDS], links=counts.links[:, :FOLDS])

    @cached_property
    def whole(self) -> Lexicon:
        counted = dict.fromkeys(chain.from_iterable(counts.sources for counts in self._counts))
        others = {key: entry for key, entry in self._known.learned.items() if key not in counted}
        folds = np.ones(FOLDS, np.float32)
        return Lexicon(others | {key: own for key in counted if (own := self._count(folds, key))}, self._known.fixed)

    def without(self, fold: int) -> Lexicon:
        return _Fold(self.whole, partial(self._count, (np.arange(FOLDS) != fold).astype(np.float32)))

    def of_share(self, share: float) -> Lexicon:
        """Return the lexicon of the first folds alone."""
        return _Fold(self.whole, partial(self._count, (np.arange(FOLDS) < round(share * FOLDS)).astype(np.float32)))

    def _count(self, folds: Floats, key: str) -> Entry | None:
        """Work out an entry. `folds` has 1 for each fold that counts, or else 0."""
        seen, links = 0.0, Counter[str]()
        known = self._known.learned.get(key, Entry(0, ()))
        links.update({own: known.seen / self._weight * share / 100 for own, share in known.translations})
        for counts in self._counts:
            occurrences, own = counts.of(key, folds)
            seen += occurrences
            links.update(dict(own))
        entry = _entry(key, known.seen / self._weight + seen, links) if known.seen + seen else None
        return entry and entry._replace(seen=round(known.seen + seen))


class _Fold(Lexicon):
    """Counts an entry only when it is asked for. It shares the word order and the common words of the `whole`."""

    def __init__(self, whole: Lexicon, count: Callable[[str], Entry | None]) -> None:
        super().__init__({}, whole.fixed)
        self.words, self.common, self._count = whole.words, whole.common, count

    def entry(self, key: str) -> Entry | None:
        return super().entry(key) or self._count(key)


def _entry(key: str, seen: float, links: Mapping[str, float]) -> Entry | None:
    """A word keeps its best translation, however weak. A phrase is kept only if it has a usual one."""
    ranked = sorted(links, key=links.__getitem__, reverse=True)[: 1 if " " in key else _MOST_TRANSLATIONS]
    shares = [(own, min(round(100 * links[own] / seen), 100)) for own in ranked]
    if not shares or shares[0][1] < (_LEAST_PHRASE_PERCENT if " " in key else 1):
        return None
    return Entry(round(seen), (shares[0], *(one for one in shares[1:] if one[1] >= _LEAST_PERCENT)))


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

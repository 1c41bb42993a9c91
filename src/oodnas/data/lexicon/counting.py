"""Counting how often each word and phrase is translated by each other, from the links of aligned pairs."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from oodnas.corpora.text import Pair
from oodnas.data.lexicon.alignment import Floats, Links, Side, align
from oodnas.data.lexicon.words import MOST_WORDS, is_word, joined, key_of, split_into_words
from oodnas.data.token_store import Indices

_WEAKEST, _SURE = 0.03, 0.45  # posteriors: of a link that counts at all, and of one that phrases are built from
_TO_A_PHRASE = 0.6  # the share of a word's count that goes to its whole translation, if that has several words
_MOST_KEPT = 6  # translations of one source
_WORD = 2  # a token's kind. A hyphen's is 1, and any other's 0
_BITS = 21  # of each word's id in a phrase's code


@dataclass(frozen=True, eq=False)
class Counts:
    """Each source's occurrences and its likeliest translations' links, in each fold of the corpus."""

    sources: dict[str, int]
    occurrences: Floats  # [sources, folds]
    starts: list[int]  # where each source's translations begin, and then where the last ones end
    translations: list[str]
    links: Floats  # [translations, folds]

    def of(self, source: str, folds: Floats) -> tuple[float, Iterable[tuple[str, float]]]:
        """Return the occurrences and each translation's links. `folds` has 1 for each fold that counts, or else 0."""
        if (row := self.sources.get(source)) is None:
            return 0, ()
        own = slice(self.starts[row], self.starts[row + 1])
        links = (self.links[own] @ folds).tolist()
        return float(self.occurrences[row] @ folds), zip(self.translations[own], links, strict=True)


def count_translations(pairs: Sequence[Pair], folds: Indices, fold_count: int) -> Counts:
    """`folds` has each pair's fold. All the pairs are aligned at once, so they must be few enough for the memory."""
    tokens = [split_into_words([pair[side] for pair in pairs]) for side in (0, 1)]
    sides = source, target = [Side.of([list(map(key_of, words)) for words in side]) for side in tokens]
    kinds = [np.array([_WORD * is_word(word) + (word == "-") for word in side.words]) for side in sides]
    seen, found = [], []
    for links in align(source, target):
        ours, theirs = (_phrase_codes(sides[n].sentences.padded(links.rows), kinds[n]) for n in (0, 1))
        own = folds[links.rows]
        seen.append((ours[ours > 0], own[ours.nonzero()[1]]))
        found += [(*linked, own[rows]) for *linked, rows in _translations(links, ours, theirs)]
    seen_codes, seen_folds = map(np.concatenate, zip(*seen, strict=True))
    codes, places = np.unique(seen_codes, return_inverse=True)
    occurrences = _by_fold(places, seen_folds, None, fold_count)

    ours, theirs, weights, own = map(np.concatenate, zip(*found, strict=True))
    target_codes, target_ids = np.unique(theirs, return_inverse=True)
    keys, places = np.unique(codes.searchsorted(ours) * len(target_codes) + target_ids, return_inverse=True)
    rows, columns = np.divmod(keys, max(len(target_codes), 1))
    weights = _by_fold(places, own, weights, fold_count)

    # A phrase that occurs once is kept only as a compound, whose translation is a single word.
    is_sound = (occurrences.sum(1)[rows] > 1) | (np.minimum(codes[rows], target_codes[columns]) < 2**_BITS)
    kept = np.lexsort((-weights.sum(1), rows))
    kept = kept[is_sound[kept]]
    kept = kept[np.arange(len(kept)) - rows[kept].searchsorted(rows[kept]) < _MOST_KEPT]
    listed, starts = np.unique(rows[kept], return_index=True)
    return Counts(
        {phrase: row for row, phrase in enumerate(_spelled(codes[listed], source.words))},
        occurrences[listed],
        [*starts.tolist(), len(kept)],
        _spelled(target_codes[columns[kept]], _usual_spellings(target.words, tokens[1])),
        weights[kept],
    )


def _by_fold(rows: Indices, folds: Indices, weights: Floats | None, fold_count: int) -> Floats:
    sums = np.bincount(rows * fold_count + folds, weights, (rows.max(initial=-1) + 1) * fold_count)
    return sums.reshape(-1, fold_count).astype(np.float32)


def _phrase_codes(ids: Indices, kinds: Indices) -> Indices:
    """Return a number for each phrase, [words - 1, sentences, first word], or 0 if it has other tokens than words."""
    codes = np.zeros((MOST_WORDS, *ids.shape), np.int64)
    wide = np.pad(ids, ((0, 0), (0, MOST_WORDS)))
    code, is_phrase = np.zeros_like(ids), kinds[ids] == _WORD
    for size in range(MOST_WORDS):
        last = wide[:, size : size + ids.shape[1]]
        code, is_phrase = code + (last << _BITS * size), is_phrase & (kinds[last] > 0)
        codes[size] = code * (is_phrase & (kinds[last] == _WORD))
    return codes


def _translations(links: Links, ours: Indices, theirs: Indices) -> Iterator[tuple[NDArray[Any], ...]]:
    """Yield source codes, target codes, weights and rows. A phrase's words must link only to its translation's."""
    sure = links.forward + links.backward > 2 * _SURE
    length, is_linked = sure.shape[2], sure.max(2)
    firsts = np.where(is_linked, sure.argmax(2), length)
    ends, counts = is_linked * (length - sure[..., ::-1].argmax(2)), sure.sum(2)
    before = np.pad(sure.sum(1).cumsum(1), ((0, 0), (1, 0)))  # the links of the target words before each place
    weights = np.sqrt(links.forward * links.backward)
    for size in range(MOST_WORDS):
        rows, places = (ours[size] * is_linked).nonzero()
        within = rows, places + np.arange(size + 1)[:, None]
        start, end = firsts[within].min(0), ends[within].max(0)
        fits = (before[rows, end] - before[rows, start] == counts[within].sum(0)) & is_linked[within][-1]
        fits &= (end - start <= MOST_WORDS) & (end - start + size > 1)
        codes = theirs[(end - start - 1).clip(0, MOST_WORDS - 1), rows, start] * fits
        rows, places, codes = rows[codes > 0], places[codes > 0], codes[codes > 0]
        yield ours[size, rows, places], codes, np.full(len(rows), 1 if size else _TO_A_PHRASE, np.float32), rows
        if not size:
            weights[rows, places] *= 1 - _TO_A_PHRASE
    rows, places, others = ((weights > _WEAKEST) & (ours[0, :, :, None] > 0) & (theirs[0, :, None] > 0)).nonzero()
    yield ours[0, rows, places], theirs[0, rows, others], weights[rows, places, others], rows


def _spelled(codes: Indices, words: list[str]) -> list[str]:
    ids = (codes[:, None] >> _BITS * np.arange(MOST_WORDS)) & (2**_BITS - 1)
    return [joined(words[word] for word in phrase if word) for phrase in ids.tolist()]


def _usual_spellings(keys: list[str], sentences: list[list[str]]) -> list[str]:
    """Return how each word is written most often where it does not begin a sentence."""
    forms = Counter(word for words in sentences for word in words[1:])
    usual = {key_of(word): word for word, _ in reversed(forms.most_common())}
    return [usual.get(key, key) for key in keys]

"""Finding each source word's translation in a sentence, and putting back the words that a translation lacks."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache
from itertools import takewhile
from operator import eq
from typing import NamedTuple

from oodnas.data.text import WORD, Pair
from oodnas.lexicon.table import Lexicon
from oodnas.lexicon.words import MOST_WORDS, UNSPACED_RUN, in_case_of, is_punctuation, is_word, key_of
from oodnas.lexicon.words import split_into_characters as split_target

_CACHED = 2**16
_STEM, _STEM_SHARE, _LONGEST_ENDING = 4, 0.6, 3  # how alike two forms of a word are, in characters
_SURE = 20  # percent
_NEARBY = 3  # words
_STYLISTIC = frozenset(",.-–—'’‘\"“”„«»()[]")  # punctuation that languages use differently, or that comes in pairs
_MOST_MISSING = 0.4  # of the source's words. A translation that lacks more is replaced by a word-for-word one

Option = tuple[tuple[str, ...], float]  # a translation's keys, and how good a match it would be


class Place(NamedTuple):
    """Where a word's translation is: from the target's token `first` to its token `last`."""

    first: int
    last: int


def linked_words(lexicon: Lexicon, pair: Pair) -> list[Pair]:
    """Return the words that surely translate one another, one to one. Common words are left out."""
    others, linked = {key_of(word): word for word in reversed(WORD.findall(pair[1]))}, []
    for word in dict.fromkeys(WORD.findall(pair[0])):
        if (key := key_of(word)) not in lexicon.common:
            entry = lexicon.entry(key)
            sure = [key_of(own) for own, share in entry.translations if share >= _SURE] if entry else []
            if other := next(filter(others.__contains__, (key, *sure)), None):
                linked.append((word, others.pop(other)))
    return linked


class Linker:
    def __init__(self, lexicon: Lexicon) -> None:
        self.lexicon = lexicon
        self._options = lru_cache(_CACHED)(self._find_options)

    def places(self, source: Sequence[str], target: Sequence[str]) -> dict[int, Place]:
        """Return where each source token is translated, if it is. Both sides are keys. The best matches go first."""
        by_stem = defaultdict(list)
        for place, key in enumerate(target):
            by_stem[key[:_STEM]].append(place)
        matches = []
        for end in range(1, len(source) + 1):
            for start in range(max(end - MOST_WORDS, 0), end):
                for keys, merit in self._options(tuple(source[start:end])):
                    for at in by_stem.get(keys[0][:_STEM], ()):
                        found = tuple(target[at : at + len(keys)])
                        if found == keys or (len(found) == len(keys) and all(map(_are_forms, keys, found))):
                            nearness = 0.1 * (found == keys) - abs(end / len(source) - (at + 1) / len(target))
                            matches.append((merit + nearness, start, end, at, at + len(keys)))
        places: dict[int, Place] = {}
        used: set[int] = set()
        for _, start, end, first, stop in sorted(matches, reverse=True):
            if used.isdisjoint(range(first, stop)) and places.keys().isdisjoint(range(start, end)):
                used.update(range(first, stop))
                places |= dict.fromkeys(range(start, end), Place(first, stop - 1))
        return places

    def _find_options(self, keys: tuple[str, ...]) -> list[Option]:
        if len(keys) > 1:
            entry = self.lexicon.phrase(keys)
            translations = list(entry.translations if entry else ())
        else:
            entry, relative = self.lexicon.entry(keys[0]), self.lexicon.relative(keys[0])
            translations = [*(entry.translations if entry else ()), (keys[0], 50), *filter(None, [relative])]
        options = ((tuple(word for _, word in split_target(key_of(text))), share) for text, share in translations)
        return [(own, 0.5 * len(keys) + 0.2 * min(len(own), MOST_WORDS) + 0.003 * share) for own, share in options]

    def completed(self, source: str, translation: str, most_seen: float) -> str:
        """Add the best translation of each source word that `translation` lacks, beside that of its neighbour.

        A word that was seen more than `most_seen` times stays out, as the network is likely to know better.
        """
        tokens, written = self.lexicon.split(source), split_target(translation)
        keys, theirs = [key_of(word) for _, word in tokens], [key_of(word) for _, word in written]
        places = self.places(keys, theirs)
        missing = [n for n, key in enumerate(keys) if n not in places and self._is_due(key, keys, theirs, most_seen)]
        major = [n for n, key in enumerate(keys) if key not in self.lexicon.common and not is_punctuation(key)]
        if len(set(missing).intersection(major)) > max(_MOST_MISSING * len(major), 2):
            return self.lexicon.word_for_word(source)
        anchors = {n: places[n] for n in major if n in places}
        added: dict[int, str] = defaultdict(str)  # by the target's token that it follows
        for n in missing:
            start, word = tokens[n]
            entry, after = self.lexicon.entry(keys[n]), _beside_a_neighbour(n, places, anchors)
            text = in_case_of(word, entry.translations[0][0], not n and after < 0) if entry else word
            is_attached = source[start - 1 : start] != " " and is_punctuation(keys[n]) and n > 0
            added[after] += text if is_attached or UNSPACED_RUN.match(text) else f" {text}"
            places[n] = anchors[n] = Place(after, after)
        if first := added.pop(-1, "").lstrip():
            translation_start = self._uncapitalised(written[0][1], keys) if written and first[0].isupper() else None
        parts, done = [], 0
        for n, (start, word) in enumerate(written):
            gap, done = translation[done:start], start + len(word)
            if (added.get(n - 1) or (first and not n)) and word[0].isalnum() and not UNSPACED_RUN.match(word):
                gap = " "
            parts += [gap, (first and not n and translation_start) or word, added.get(n, "")]
        return first + "".join(parts)

    def _uncapitalised(self, word: str, keys: list[str]) -> str:
        """Return the former first word in lower case, if the lexicon writes it so."""
        entries = filter(None, map(self.lexicon.entry, (*keys, *self.lexicon.common)))
        return word.lower() if any(own == word.lower() for one in entries for own, _ in one.translations) else word

    def _is_due(self, key: str, keys: list[str], theirs: list[str], most_seen: float) -> bool:
        if not is_word(key):
            return key not in _STYLISTIC and key.isascii()
        seen, translations = self.lexicon.entry(key) or (0, ((key, 100),))
        stem = key_of(translations[0][0])[:-1]
        is_in_a_compound = len(stem) >= _STEM and keys.count(key) == 1 and any(stem in other for other in theirs)
        return seen <= most_seen and not is_in_a_compound


def _are_forms(ours: str, theirs: str) -> bool:
    shared = sum(takewhile(bool, map(eq, ours, theirs)))
    return ours == theirs or (shared >= max(_STEM, _STEM_SHARE * len(ours)) and len(theirs) - shared <= _LONGEST_ENDING)


def _beside_a_neighbour(word: int, places: dict[int, Place], anchors: dict[int, Place]) -> int:
    """Return the target's token that a source word should follow, or -1. Common words' places are less sure."""
    left = next((anchors[n] for n in reversed(range(word)) if n in anchors), None)
    if (before := places.get(word - 1)) and left and (before is left or 0 <= before.first - left.last <= _NEARBY):
        return before.last
    right = min((n for n in anchors if n > word), default=None)
    if right is not None and (right == word + 1 or not left):
        return anchors[right].first - 1
    return left.last if left else -1

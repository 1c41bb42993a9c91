"""Finding each source word's translation in a sentence."""

from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache
from itertools import takewhile
from operator import eq
from typing import NamedTuple

from oodnas.corpora.text import WORD, Pair
from oodnas.data.lexicon.table import Lexicon
from oodnas.data.lexicon.words import MOST_WORDS, key_of, split_into_characters

_CACHED = 2**16
STEM, STEM_SHARE, _LONGEST_ENDING = 4, 0.6, 3  # how alike two forms of a word are, in characters
_SURE = 20  # percent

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
        self.options = lru_cache(_CACHED)(self._find_options)

    def places(self, source: Sequence[str], target: Sequence[str]) -> dict[int, Place]:
        """Return where each source token is translated, if it is. Both sides are keys. The best matches go first."""
        by_stem = defaultdict(list)
        for place, key in enumerate(target):
            by_stem[key[:STEM]].append(place)
        matches = []
        for end in range(1, len(source) + 1):
            for start in range(max(end - MOST_WORDS, 0), end):
                for keys, merit in self.options(tuple(source[start:end])):
                    for at in by_stem.get(keys[0][:STEM], ()):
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
        options = ((tuple(key for _, key in split_into_characters(key_of(own))), share) for own, share in translations)
        return [(own, 0.5 * len(keys) + 0.2 * min(len(own), MOST_WORDS) + 0.003 * share) for own, share in options]


def _are_forms(ours: str, theirs: str) -> bool:
    shared = sum(takewhile(bool, map(eq, ours, theirs)))
    return ours == theirs or (shared >= max(STEM, STEM_SHARE * len(ours)) and len(theirs) - shared <= _LONGEST_ENDING)

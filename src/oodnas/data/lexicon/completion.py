"""Putting back the words that a translation lacks."""

import unicodedata
from collections import defaultdict
from functools import cached_property

from oodnas.data.lexicon.linking import STEM, STEM_SHARE, Linker, Place
from oodnas.data.lexicon.table import Lexicon
from oodnas.data.lexicon.words import UNSPACED_RUN, in_case_of, is_punctuation, is_word, key_of, split_into_characters

_NEARBY = 3  # words
_MOST_MISSING = 0.4  # of the source's words. A translation that lacks more is replaced by a word-for-word one
_ALWAYS_PUT_BACK = frozenset("/\\%&*#@_§•")  # and symbols. Languages differ in their other punctuation
_STOPS = frozenset(":;?!")  # put back unless the translation has another script's punctuation


class Completer:
    def __init__(self, lexicon: Lexicon) -> None:
        self.lexicon, self.linker = lexicon, Linker(lexicon)

    def completed(self, source: str, translation: str, most_seen: float) -> str:
        """Add the best translation of each source word that `translation` lacks, beside that of its neighbour.

        A word that was seen more than `most_seen` times stays out, as the network is likely to know better. Where
        words are missing, those that the network made up in their place are removed.
        """
        tokens, written = self.lexicon.split(source), split_into_characters(translation)
        keys = [key_of(word) for _, word in tokens]
        places, spare, missing = self.link(keys, [key_of(word) for _, word in written], most_seen)
        if not missing:
            return translation
        major = {n for n, key in enumerate(keys) if key not in self.lexicon.common and not is_punctuation(key)}
        if len(major.intersection(missing)) > max(_MOST_MISSING * len(major), 2):
            return self.lexicon.word_for_word(source)

        anchors = {n: place for n, place in places.items() if n in major}
        added: dict[int, str] = defaultdict(str)  # by the target's token that it follows
        for n in missing:
            start, word = tokens[n]
            entry, after = self.lexicon.entry(keys[n]), _beside_a_neighbour(n, places, anchors)
            text = in_case_of(word, entry.translations[0][0], not n and after < 0) if entry else word
            is_attached = source[start - 1 : start] != " " and is_punctuation(word)
            added[after] += text if is_attached or UNSPACED_RUN.match(text) else f" {text}"
            places[n] = anchors[n] = Place(after, after)

        parts, done = [added[-1].lstrip()], 0
        for at, (start, word) in enumerate(written):
            gap, done = translation[done:start], start + len(word)
            if added[at - 1] and word[0].isalnum() and not UNSPACED_RUN.match(word):
                gap = " "
            if not at and parts[0][:1].isupper() and word.lower() in self._spellings:
                word = word.lower()
            parts += ["" if at in spare and self._is_made_up(word, keys) else gap + word, added[at]]
        return "".join(parts).lstrip()

    def link(
        self, keys: list[str], theirs: list[str], most_seen: float
    ) -> tuple[dict[int, Place], dict[int, str], list[int]]:
        """Return where each source token is translated, the target's spare tokens, and the source's missing ones."""
        places = self.linker.places(keys, theirs)
        linked = {at for first, last in places.values() for at in range(first, last + 1)}
        spare = {at: key for at, key in enumerate(theirs) if at not in linked}
        return (
            places,
            spare,
            [n for n, key in enumerate(keys) if n not in places and self._is_due(key, spare, most_seen)],
        )

    def _is_due(self, key: str, spare: dict[int, str], most_seen: float) -> bool:
        """`spare` holds the translation's tokens that are linked to no source word."""
        if key in _STOPS:
            return all(other.isascii() or unicodedata.category(other[0]) != "Po" for other in spare.values())
        if is_punctuation(key):
            return key in _ALWAYS_PUT_BACK or unicodedata.category(key[0]).startswith("S")
        if (entry := self.lexicon.entry(key)) and entry.seen > most_seen:
            return False
        return not any(core in other for core in self._cores(key) for other in spare.values())

    def _is_made_up(self, word: str, keys: list[str]) -> bool:
        if len(word) < STEM or not is_word(word) or not self._spellings.isdisjoint((word, word.lower())):
            return False
        return not any(core in key_of(word) for key in keys for core in self._cores(key))

    def _cores(self, key: str) -> list[str]:
        """Return the parts by which a word's translations are known in a compound, or with another prefix."""
        forms = [keys[0] for keys, _ in self.linker.options((key,)) if len(keys[0]) > STEM]
        return [core for form in forms for core in (form[:-1], form[-max(STEM + 1, round(STEM_SHARE * len(form))) :])]

    @cached_property
    def _spellings(self) -> frozenset[str]:
        return frozenset(own for entry in self.lexicon.learned.values() for own, _ in entry.translations)


def _beside_a_neighbour(word: int, places: dict[int, Place], anchors: dict[int, Place]) -> int:
    """Return the target's token that a source word should follow, or -1. Common words' places are less sure."""
    left = next((anchors[n] for n in reversed(range(word)) if n in anchors), None)
    if (before := places.get(word - 1)) and left and (before is left or 0 <= before.first - left.last <= _NEARBY):
        return before.last
    right = min((n for n in anchors if n > word), default=None)
    if right is not None and (right == word + 1 or not left):
        return max(anchors[right].first - (1 if left else right - word), -1)  # before that word's article, too
    return left.last if left else -1

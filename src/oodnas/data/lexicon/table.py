"""The lexicon, and its file `lexicon.tsv`: each word's and phrase's translations, with how likely they are.

A learned row has a source, a translation, its percentage, how often the source was seen, and a check word that follows
from the first two. Any other row is the user's, so adding a row or changing a translation is all that an edit takes.
"""

import zlib
from bisect import bisect_left
from collections.abc import Iterator, Mapping
from functools import cached_property
from itertools import product
from operator import itemgetter
from pathlib import Path
from typing import NamedTuple

import regex

from oodnas.corpora.formats.lines import read_lines
from oodnas.corpora.formats.lists import cell_text
from oodnas.corpora.formats.streams import InputFile
from oodnas.corpora.text import UNSPACED, excerpt, tidy
from oodnas.data.lexicon.words import MOST_WORDS, TOKEN, UNSPACED_RUN, in_case_of, is_word, joined, key_of
from oodnas.errors import DataError
from oodnas.progress import log
from oodnas.storage.files import write_text
from oodnas.storage.migrations import upgrade_lexicon_path

FILE_NAME = "lexicon.tsv"
WHOLE_WORD = regex.compile(rf"(?:[[\p{{L}}\p{{M}}\d]--[{UNSPACED}]]|\b[-_'’]\b)+", regex.VERSION1)

_FIXED_COUNT = 20  # a fixed entry is offered as if it had been seen this often
_COMMON = 1 / 60  # of the commonest word's count. Words that are seen more often are mostly function words
_MOST_COMMON = 0.1  # of the words, since a small vocabulary has few rare ones
_RARE = 3  # occurrences, up to which a word's relative is consulted too
_LONGEST_UNSPACED = 24  # characters
_SHORTEST_STEM, _LONGEST_ENDING = 4, 3  # characters
_NEIGHBOURS = 12  # in alphabetical order, among which a relative is looked for
_CHECKS = ["".join(letters) for letters in product("bcdfghjklmnpqrstvwxz", repeat=3)]  # no spreadsheet changes these


class Entry(NamedTuple):
    seen: int  # how often the source occurred
    translations: tuple[tuple[str, int], ...]  # with their percentages, the likeliest first


class Lexicon:
    """`learned` is keyed by `key_of`. `fixed` holds the user's own entries as they are spelled, and they always win."""

    def __init__(self, learned: Mapping[str, Entry], fixed: Mapping[str, str] | None = None) -> None:
        self.learned, self.fixed = learned, fixed or {}

    def entry(self, key: str) -> Entry | None:
        return Entry(_FIXED_COUNT, ((own, 100),)) if (own := self.fixed.get(key)) else self.learned.get(key)

    @cached_property
    def words(self) -> list[str]:
        """The keys of single words, in order."""
        return sorted(key for key in self.learned if " " not in key)

    @cached_property
    def common(self) -> frozenset[str]:
        least = max(_COMMON * max((entry.seen for entry in self.learned.values()), default=0), _FIXED_COUNT)
        ranked = sorted((-entry.seen, key) for key, entry in self.learned.items() if entry.seen > least)
        return frozenset([key for _, key in ranked if " " not in key][: round(_MOST_COMMON * len(self.words))])

    def split(self, text: str) -> list[tuple[int, str]]:
        """Return the tokens and where they start. A script without spaces is cut into the longest known words."""
        tokens = [(found.start(), found[0]) for found in TOKEN.finditer(text)]
        if text.isascii() or not UNSPACED_RUN.search(text):
            return tokens
        return [word for token in tokens for word in (self._cut(*token) if UNSPACED_RUN.match(token[1]) else [token])]

    def content_words(self, text: str) -> list[tuple[int, str]]:
        """Return the words that are not among the commonest, and where they start."""
        return [(start, word) for start, word in self.split(text) if is_word(word) and key_of(word) not in self.common]

    def _cut(self, start: int, run: str) -> Iterator[tuple[int, str]]:
        at = 0
        while at < len(run):
            sizes = range(min(_LONGEST_UNSPACED, len(run) - at), 1, -1)
            size = next((size for size in sizes if self._is_one_word(run[at : at + size])), 1)
            yield start + at, run[at : at + size]
            at += size

    def _is_one_word(self, text: str) -> bool:
        """An entry is taken for two words if they are better known, and its translation is only one of theirs."""
        if not (entry := self.entry(text)):
            return False
        for at in range(2, len(text) - 1):
            halves = [own for own in map(self.entry, (text[:at], text[at:])) if own and own.seen > entry.seen]
            if len(halves) == 2 and entry.translations[0][0] in (own.translations[0][0] for own in halves):
                return False
        return True

    def phrase(self, keys: tuple[str, ...]) -> Entry | None:
        """Return the entry of several words. Without spaces, `split` has already made a known phrase one word."""
        return self.entry(joined(keys)) if is_word(keys[0]) and is_word(keys[-1]) else None

    def relative(self, key: str) -> tuple[str, int] | None:
        """For a rare word, return the translation of the best-known word that differs from it only in its ending."""
        if (own := self.entry(key)) and own.seen > _RARE:
            return None
        found = []
        for size in range(max(_SHORTEST_STEM, len(key) - _LONGEST_ENDING), len(key) + 1):
            first = bisect_left(self.words, stem := key[:size])
            for other in self.words[first : first + _NEIGHBOURS]:
                if not other.startswith(stem):
                    break
                changes = len(key) + len(other) - 2 * size
                if other != key and changes < size - 1 and (entry := self.entry(other)):
                    best = entry.translations[0]
                    found.append((best[1] * entry.seen / (entry.seen + 1) / (1 + changes), best))
        return max(found)[1] if found else None

    def word_for_word(self, line: str) -> str:
        """Replace each word by its likeliest translation, and keep the unknown ones."""
        parts: list[str] = []
        done = 0
        for start, word in self.split(line):
            entry, gap = self.entry(key_of(word)), line[done:start]
            other = in_case_of(word, entry.translations[0][0], not start) if entry else word
            if UNSPACED_RUN.match(word) and not UNSPACED_RUN.match(other):
                gap = gap or " " * bool(parts)
            parts += ["" if UNSPACED_RUN.match(other) else gap, other]
            done = start + len(word)
        return "".join(parts)

    def find_fixed(self, text: str) -> Iterator[tuple[int, int, str]]:
        """Yield the places and translations of the fixed entries, the longest first. They may overlap.

        An entry in lower case matches a capital too. But where the entries are a whole word list, that capital would
        often be a name's, so it then matches only in a label such as `Save`.
        """
        words = [found.span() for found in WHOLE_WORD.finditer(text)] if self.fixed else []
        for size in range(min(MOST_WORDS, len(words)), 0, -1):
            for (start, _), (_, end) in zip(words, words[size - 1 :], strict=False):
                phrase = tidy(text[start:end])
                if own := self.fixed.get(phrase):
                    yield start, end, own
                elif (self.learned or size == len(words)) and (own := self.fixed.get(phrase[0].lower() + phrase[1:])):
                    yield start, end, own[0].upper() + own[1:] if start == words[0][0] else own


def lexicon_path(folder: Path) -> Path:
    return upgrade_lexicon_path(folder / FILE_NAME)


def read_lexicon(folder: Path, required: bool = False) -> Lexicon | None:
    if not (path := lexicon_path(folder)).is_file():
        if required:
            raise DataError(f"{path} is missing. Restore it from a copy.")
        return None
    learned: dict[str, Entry] = {}
    fixed = {}
    for number, line in enumerate(read_lines(InputFile(path)), 1):
        cells = line.split("\t")
        if not (is_learned := _is_learned(cells)):  # few rows need the slower cleaning
            is_learned = _is_learned(cells := list(map(cell_text, cells)))
        match cells:
            case [source, own, share, seen, *_] if is_learned:
                if not (share.isdecimal() and seen.isdecimal()):
                    raise DataError(f"{path}, line {number}: write the third and fourth columns as plain digits.")
                translations: tuple[tuple[str, int], ...] = ((own, min(int(share), 100)),)
                if earlier := learned.get(source):
                    translations = tuple(sorted(earlier.translations + translations, key=itemgetter(1), reverse=True))
                learned[source] = Entry(int(seen), translations)
            case [source, own, *_] if source and own:
                fixed[source] = own
            case _ if tidy(line):
                raise DataError(f"{path}, line {number}: '{excerpt(line)}' must be words, a tab and their translation.")
    if required and not learned:
        log.warning("%s has no learned rows, so this model will translate badly. Restore it from a copy.", path)
    return Lexicon(learned, fixed)


def write_lexicon(folder: Path, lexicon: Lexicon) -> None:
    rows = [f"{source}\t{own}\n" for source, own in sorted(lexicon.fixed.items())]
    rows += [
        f"{source}\t{own}\t{share}\t{entry.seen}\t{_check(tidy(source), tidy(own))}\n"
        for source, entry in sorted(lexicon.learned.items())
        for own, share in entry.translations
    ]
    write_text(folder / FILE_NAME, "".join(rows))


def _is_learned(cells: list[str]) -> bool:
    return len(cells) > 4 and cells[4] == _check(cells[0], cells[1])


def _check(source: str, translation: str) -> str:
    return _CHECKS[zlib.crc32(f"{source}\t{translation}".encode()) % len(_CHECKS)]

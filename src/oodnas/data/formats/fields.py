"""Finding the two sides among a record's named fields, which are a table's columns or a JSON object's keys."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from oodnas.data.languages import find_language, same_language
from oodnas.data.text import Pair
from oodnas.errors import DataError

_UNITS = ("segment", "string", "text", "sentence")
# In lower case and without separators. Earlier names win: WMT22 chat keeps its reference in pe_segment.
_SOURCE = ("source", "src", *(f"source{unit}" for unit in _UNITS))
_TARGET = (
    "pesegment",
    "reference",
    "ref",
    "target",
    "tgt",
    "trg",
    "translation",
    *(f"target{unit}" for unit in _UNITS),
)
_SOURCE_LANGUAGE = ("sourcelanguage", "sourcelang", "srclang")
_TARGET_LANGUAGE = ("targetlanguage", "targetlang", "tgtlang")


@dataclass(frozen=True)
class Wanted:
    """What a reader is asked for."""

    src: str
    tgt: str
    original_only: bool = False  # leave out what was translated the other way
    columns: tuple[str, ...] = ()  # the header of a table that has none

    def orient(self, pair: Pair, written_in: str, translated_to: str | None = None) -> Pair | None:
        """The pair in the direction asked for; None if that is unwanted, and empty if it is in other languages."""
        for languages, turned in (((self.src, self.tgt), False), ((self.tgt, self.src), True)):
            if same_language(written_in, languages[0]) and same_language(translated_to or languages[1], languages[1]):
                return pair if not turned else None if self.original_only else (pair[1], pair[0])
        return "", ""

    def is_reversed_in(self, file_name: str) -> bool:
        """Whether a name such as `news.de-en.tsv` puts the target first."""
        for first, second in pairwise(re.split(r"[-_.]", file_name)):
            if same_language(first, self.tgt) and same_language(second, self.src):
                return not same_language(self.src, self.tgt)
        return False

    def missing(self, origin: object, found: Sequence[str]) -> DataError:
        return DataError(
            f"{origin} has {', '.join(found) or 'no languages'}, where {self.src} and {self.tgt} were asked for. "
            "Check the language codes."
        )


@dataclass(frozen=True)
class Fields:
    """The places of a record's source, its target and, if it states them, their languages."""

    source: int
    target: int
    source_language: int | None = None
    target_language: int | None = None

    @classmethod
    def unnamed(cls, wanted: Wanted, file_name: str) -> Fields:
        return cls(1, 0) if wanted.is_reversed_in(file_name) else cls(0, 1)

    @classmethod
    def named(cls, labels: Sequence[str], wanted: Wanted, file_name: str) -> Fields | None:
        if sum(same_language(label, wanted.src) or same_language(label, wanted.tgt) for label in labels) > 1:
            source, target = (find_language(code, labels, file_name) for code in (wanted.src, wanted.tgt))
            if source and target and source != target:
                return cls(labels.index(source), labels.index(target))
        names = [re.sub(r"[\s_-]", "", label.casefold()) for label in labels]
        first, second, *languages = (
            next((names.index(name) for name in known if name in names), None)
            for known in (_SOURCE, _TARGET, _SOURCE_LANGUAGE, _TARGET_LANGUAGE)
        )
        if first is None or second is None:
            return None
        if languages[0] is None and wanted.is_reversed_in(file_name):
            return cls(second, first)
        return cls(first, second, *languages)

    def pair(self, values: Sequence[str], wanted: Wanted) -> Pair | None:
        pair = values[self.source], values[self.target]
        if self.source_language is None:
            return pair
        translated_to = None if self.target_language is None else values[self.target_language]
        return wanted.orient(pair, values[self.source_language], translated_to)

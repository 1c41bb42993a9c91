"""Finding the two sides among a record's named fields, which are a table's columns or a JSON object's keys."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise

from oodnas.data.languages import find_language, is_language, same_language
from oodnas.data.text import Pair
from oodnas.errors import DataError
from oodnas.progress import log

_UNITS = ("segment", "string", "text", "sentence")
# In lower case and without separators.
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
_OTHER_PAIR = re.compile(r"(?<![a-z])([a-z]{2})-([a-z]{2})(?=\.)")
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
    @lru_cache(maxsize=64)  # so that it speaks once
    def unnamed(cls, wanted: Wanted, file_name: str) -> Fields:
        """For two fields that do not say what they are: the file's name decides, or else their order."""
        reverse = wanted.is_reversed_in(file_name)
        if stated := _OTHER_PAIR.search(file_name):
            codes = stated.groups()
            if all(map(is_language, codes)) and wanted.orient(("a", "b"), *codes) == ("", ""):
                log.warning(
                    "%s is named as %s, but is read as %s and %s.", file_name, stated[0], wanted.src, wanted.tgt
                )
        first = wanted.tgt if reverse else wanted.src
        log.info("%s does not name its languages inside, so its first side is taken as %s", file_name, first)
        return cls(1, 0) if reverse else cls(0, 1)

    @classmethod
    def named(cls, labels: Sequence[str], wanted: Wanted, file_name: str) -> Fields | None:
        names = [re.sub(r"[\s_-]", "", label.casefold()) for label in labels]
        sources, targets, written_in, translated_to = (
            [place for place, name in enumerate(names) if name in known]
            for known in (_SOURCE, _TARGET, _SOURCE_LANGUAGE, _TARGET_LANGUAGE)
        )
        languages = [_language_in(label) for label in labels]
        ours = [code for code in languages if same_language(code, wanted.src) or same_language(code, wanted.tgt)]
        if len(ours) > 1:
            source, target = (find_language(code, ours, file_name) for code in (wanted.src, wanted.tgt))
            if source and target and source != target:
                return cls(languages.index(source), languages.index(target))
        if "pesegment" in names:  # WMT22 chat keeps its reference there, beside a machine translation
            targets = [names.index("pesegment")]
        if len(ours) == 1 and len(others := targets or sources) == 1:  # such as "German, Translation"
            places = languages.index(ours[0]), others[0]
            return cls(*places[:: 1 if same_language(ours[0], wanted.src) else -1])
        if not sources or not targets:
            return None
        if rivals := [labels[place] for places in (sources, targets) if len(places) > 1 for place in places]:
            raise DataError(
                f"{file_name} has {' and '.join(rivals)}, which could each be a side. Name the right columns "
                f"{wanted.src} and {wanted.tgt}."
            )
        if written_in:
            return cls(sources[0], targets[0], written_in[0], *translated_to[:1])
        places, order = (sources[0], targets[0]), cls.unnamed(wanted, file_name)
        return cls(places[order.source], places[order.target])

    def pair(self, values: Sequence[str], wanted: Wanted) -> Pair | None:
        pair = values[self.source], values[self.target]
        if self.source_language is None:
            return pair
        translated_to = None if self.target_language is None else values[self.target_language]
        return wanted.orient(pair, values[self.source_language], translated_to)


def _language_in(label: str) -> str:
    """`de` for such labels as `text_de` and `Source (de)`. Any other label comes back as it is."""
    words = [word for word in re.findall(r"[^\W\d_]+", label) if word.casefold() not in (*_UNITS, *_SOURCE, *_TARGET)]
    if is_language(label) or not words or not is_language(words[0]):
        return label
    return words[0] if all(same_language(words[0], word) for word in words) else label

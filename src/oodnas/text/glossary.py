"""Terms that must be translated one way, or kept."""

from __future__ import annotations

import csv
import unicodedata
from collections.abc import Iterator, Mapping
from os import PathLike
from pathlib import Path

import regex

from oodnas.data.lines import read_record_lines
from oodnas.data.messages import excerpt
from oodnas.data.streams import InputFile
from oodnas.data.text import UNSPACED, tidy
from oodnas.errors import DataError
from oodnas.text.spans import Kind, Span

_PART_OF_A_WORD = rf"[[\p{{L}}\p{{M}}\d]--[{UNSPACED}]]"
_WORD_EDGE = rf"(?:(?<!{_PART_OF_A_WORD})|(?!{_PART_OF_A_WORD}))"


def _key(term: str) -> str:
    return " ".join(tidy(term).split())


class Glossary:
    """A term matches whole words, and the longest term wins. One in lower case matches any casing."""

    def __init__(self, terms: Mapping[str, str | None]) -> None:
        """A term without a translation is kept as it is."""
        self.terms = {_key(term): tidy(translation or "") for term, translation in terms.items() if _key(term)}
        spellings = [*self.terms, *(unicodedata.normalize("NFD", term) for term in self.terms)]
        exact, any_case = [t for t in spellings if t != t.lower()], [t for t in spellings if t == t.lower()]
        self._patterns = [
            regex.compile(rf"{_WORD_EDGE}\L<terms>{_WORD_EDGE}", regex.VERSION1 | flags, terms=listed)
            for listed, flags in ((exact, 0), (any_case, regex.IGNORECASE))
            if listed
        ]

    @classmethod
    def read(cls, path: str | PathLike[str], encoding: str | None = None) -> Glossary:
        """Each line is a term, and then a tab and its translation, unless it is to be kept."""
        file = InputFile(Path(path).expanduser(), encoding=encoding)
        if not file.path.is_file():
            raise DataError(f"The glossary {file} is no file. Check its path.")
        terms: dict[str, str] = {}
        for number, line in enumerate(read_record_lines(file), 1):
            term, translation, *others = [*map(_key, _cells(line)), "", ""]
            if any(others) or (translation and not term):
                raise DataError(f"{file}, line {number}: write a term, a tab and its translation, and nothing more.")
            if terms.setdefault(term, translation) != translation:
                raise DataError(f"{file}, line {number}: '{excerpt(term)}' has another translation above. Keep one.")
        if not any(terms):
            raise DataError(f"The glossary {file} has no terms. Write one on each line.")
        if not any(terms.values()) and all(regex.search("[,;]", term) for term in terms if term):
            raise DataError(f"The glossary {file} has commas or semicolons, and no tab. Save it tab-separated.")
        return cls(terms)

    def find(self, text: str) -> Iterator[Span]:
        """Yield the matches, the longest first. They may overlap."""
        plain = regex.sub(r"\p{Zs}", " ", text)
        matches = [found for pattern in self._patterns for found in pattern.finditer(plain)]
        for found in sorted(matches, key=lambda found: -len(found[0])):
            term = _key(found[0])
            translation = self.terms.get(term, self.terms.get(term.lower())) or text[found.start() : found.end()]
            if term not in self.terms and term[0].isupper():  # as at the start of a sentence
                translation = translation[0].upper() + translation[1:]
            yield Span(found.start(), found.end(), translation, Kind.NOUN)


def _cells(line: str) -> list[str]:
    """A spreadsheet quotes a cell that holds a comma or a quote. Other quotes belong to the term."""
    cells = line.split("\t")
    return [next(csv.reader([cell]))[0] if regex.fullmatch(r'"(?:[^"]|"")*"', cell) else cell for cell in cells]

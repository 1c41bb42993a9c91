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


def _term(text: str) -> str:
    return _key(text).replace("’", "'")


def _alternatives(terms: list[str]) -> str:
    longest_first = sorted(terms, key=len, reverse=True)
    return "|".join(
        regex.escape(t, literal_spaces=True).replace(" ", r"\p{Zs}+").replace("'", "['’]") for t in longest_first
    )


class Glossary:
    """A term matches whole words, and the longest term wins. One in lower case matches any casing."""

    def __init__(self, terms: Mapping[str, str | None]) -> None:
        """A term without a translation is kept as it is."""
        if not all(isinstance(term, str) and isinstance(own, str | None) for term, own in terms.items()):
            raise DataError("A glossary maps each term to its translation, or to None to keep it. Both are strings.")
        self.terms = {_term(term): tidy(translation or "") for term, translation in terms.items() if _key(term)}
        self._any_case = {term.casefold(): own for term, own in self.terms.items() if term == term.lower()}
        spellings = [*self.terms, *(unicodedata.normalize("NFD", term) for term in self.terms)]
        exact, any_case = [t for t in spellings if t != t.lower()], [t for t in spellings if t == t.lower()]
        self._patterns = [
            regex.compile(f"{_WORD_EDGE}(?:{_alternatives(listed)}){_WORD_EDGE}", regex.VERSION1 | flags)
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
            has_spaces_for_a_tab = "\t" not in line and "  " in line.strip()
            has_open_quote = any(cell.startswith('"') and cell.count('"') == 1 for cell in line.split("\t"))
            if any(others) or (translation and not term) or has_spaces_for_a_tab or has_open_quote:
                raise DataError(f"{file}, line {number}: write a term, a tab and its translation, and nothing more.")
            if terms.setdefault(term, translation) != translation:
                raise DataError(f"{file}, line {number}: '{excerpt(term)}' has another translation above. Keep one.")
        if not any(terms):
            raise DataError(f"The glossary {file} has no terms. Write one on each line.")
        if not any(terms.values()) and 2 * sum("," in term or ";" in term for term in terms) >= len(terms):
            raise DataError(f"The glossary {file} has commas or semicolons, and no tab. Save it tab-separated.")
        return cls(terms)

    def find(self, text: str) -> Iterator[Span]:
        """Yield the matches, the longest first. They may overlap."""
        matches = [found for pattern in self._patterns for found in pattern.finditer(text, overlapped=True)]
        for found in sorted(matches, key=lambda found: -len(found[0])):
            term = _term(found[0])
            translation = self.terms.get(term, self._any_case.get(term.casefold())) or found[0]
            if term not in self.terms and term[0].isupper():  # as at the start of a sentence
                translation = translation[0].upper() + translation[1:]
            yield Span(found.start(), found.end(), translation, Kind.NOUN)


def _cells(line: str) -> list[str]:
    """A spreadsheet quotes a cell that holds a comma or a quote. Other quotes belong to the term."""
    cells = line.split("\t")
    return [next(csv.reader([cell]))[0] if regex.fullmatch(r'"(?:[^"]|"")*"', cell) else cell for cell in cells]

"""Terms that must be translated one way, or kept, and the file that lists them."""

from __future__ import annotations

import csv
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from os import PathLike
from pathlib import Path

import regex

from oodnas.data.formats.labels import cells_of, find_text
from oodnas.data.formats.lines import read_lines
from oodnas.data.formats.streams import InputFile
from oodnas.data.languages import is_major_language, same_language
from oodnas.data.text import UNSPACED, Languages, excerpt, listing, tidy
from oodnas.errors import DataError
from oodnas.text.spans import Kind, Span

Tokens = tuple[str, ...]

# A word, a run of spaces, or any other character. A term begins and ends where these do.
_TOKEN = regex.compile(rf"(?s)[[\p{{L}}\p{{M}}\d]--[{UNSPACED}]]+|\p{{Zs}}+|.\p{{Mn}}*", regex.VERSION1)
_JOINED_BEFORE = regex.compile(r"(?<=\w[-_\u2010\u2011]|\w{3}(?<!qu)['’])")
_JOINED_AFTER = regex.compile(r"[-_\u2010\u2011]\w|['’](?!s\b)\w")
_SIGNS_OF_A_SWAP = 2  # different translations in a text that has none of the terms

Row = tuple[int, list[str]]  # its line, and at least two cells

_ROLES = ("(source|src)( term)?|term", "(target|tgt)( term)?|translation")


def _plain(token: str) -> str:
    return " " if unicodedata.category(token[0]) == "Zs" else unicodedata.normalize("NFC", token).replace("’", "'")


def _tokens(text: str) -> Tokens:
    return tuple(map(_plain, _TOKEN.findall(text)))


def _stands_alone(text: str, start: int, end: int) -> bool:
    """`can` is no word of `can't`, nor `add` of `add-on`. But `homme` is one of `l'homme`, and `dog` of `dog's`."""
    return not (_JOINED_BEFORE.match(text, start) or _JOINED_AFTER.match(text, end))


def _folded(tokens: Tokens) -> Tokens:
    return tuple(map(str.casefold, tokens))


class Glossary:
    """A term matches whole words, and the longest term wins. One in lower case matches any casing."""

    def __init__(self, terms: Mapping[str, str | None], doubt: str | None = None) -> None:
        """A term without a translation is kept as it is. `doubt` names a file whose columns may be swapped."""
        if not all(isinstance(term, str) and isinstance(own, str | None) for term, own in terms.items()):
            raise DataError("A glossary maps each term to its translation, or to None to keep it. Both are strings.")
        self.terms = {" ".join(tidy(term).split()): tidy(own or "") for term, own in terms.items() if tidy(term)}
        self._doubt = doubt
        self._exact = {_tokens(term): own for term, own in self.terms.items()}
        self._any_case = {_folded(key): own for key, own in self._exact.items() if "".join(key).lower() == "".join(key)}
        self._starts = {_folded(key[:end]) for key in self._exact for end in range(1, len(key) + 1)}

    @classmethod
    def read(cls, path: str | PathLike[str], languages: Languages | None = None) -> Glossary:
        """`languages` are the model's, by which a header is known."""
        terms, has_header = read_terms(path, languages)
        return cls(terms, None if has_header or not languages else f"The glossary {path}")

    def find(self, text: str) -> Iterator[Span]:
        """Yield the matches, the longest first. They may overlap. The time does not depend on the number of terms."""
        found = list(_TOKEN.finditer(text))
        tokens = tuple(_plain(token[0]) for token in found)
        folded, spans = _folded(tokens), []
        for first in range(len(tokens)):
            for end in range(first + 1, len(tokens) + 1):
                if folded[first:end] not in self._starts:
                    break
                place, key = (found[first].start(), found[end - 1].end()), tokens[first:end]
                if (own := self._exact.get(key, self._any_case.get(folded[first:end]))) is not None and _stands_alone(
                    text, *place
                ):
                    own = own or text[slice(*place)]
                    if (
                        key not in self._exact and key[0][0].isupper() and own.islower()
                    ):  # as at the start of a sentence
                        own = own[0].upper() + own[1:]
                    spans.append(Span(*place, own, Kind.NOUN))
        yield from sorted(spans, key=lambda span: span.start - span.end)

    def check_direction(self, lines: Sequence[str]) -> None:
        """Refuse a file whose translations are in the source text, while its terms have never been."""
        if self._doubt is None:
            return
        forward, backward = self._both_ways
        if any(next(forward.find(line), None) for line in lines):
            self._doubt = None
            return
        seen = {span.text.casefold(): line[span.start : span.end] for line in lines for span in backward.find(line)}
        if seen and len(seen) >= min(_SIGNS_OF_A_SWAP, len(backward.terms)):
            raise DataError(
                f"{self._doubt} looks swapped: the text has none of its terms, but it has "
                f"'{excerpt(min(seen.values()))}' from the second column. Add a first line with each column's "
                "language code, with a tab between them."
            )

    @cached_property
    def _both_ways(self) -> tuple[Glossary, Glossary]:
        changed = {term: own for term, own in self.terms.items() if own and own.casefold() != term.casefold()}
        return Glossary(changed), Glossary({own: term for term, own in changed.items()})


def read_terms(path: str | PathLike[str], languages: Languages | None) -> tuple[dict[str, str], bool]:
    """Return each term's translation, which is empty for one to keep, and whether a header gave the columns."""
    file = InputFile(Path(path).expanduser())
    if not file.path.is_file():
        raise DataError(f"The glossary {file} is no file. Check its path.")
    rows = list(_rows(file))
    header = _find_header(rows, languages, file) if languages else None
    place, *columns = header or (None, 0, 1)
    if not header and any(any(cells[2:]) for _, cells in rows):
        _require_terms_first([cells for _, cells in rows], file)
    terms: dict[str, str] = {}
    for number, cells in (row for index, row in enumerate(rows) if index != place):
        term, translation = ([*cells, *[""] * column][column] for column in columns)
        if place is not None and number < rows[place][0]:  # a title, or a term to keep
            term, translation = cells[0], ""
        if translation and not term:
            raise DataError(f"{file}, line {number}: there is a translation, and no term. Write the term before it.")
        if term and terms.setdefault(term, translation) != translation:
            raise DataError(f"{file}, line {number}: '{excerpt(term)}' has another translation above. Keep one.")
    if not terms:
        raise DataError(f"The glossary {file} has no terms. Write one on each line.")
    if not any(terms.values()) and 2 * sum("," in term or ";" in term for term in terms) >= len(terms):
        raise DataError(f"The glossary {file} has commas or semicolons, and no tab. Save it tab-separated.")
    return terms, header is not None


def _rows(file: InputFile) -> Iterator[Row]:
    for number, line in enumerate(read_lines(file), 1):
        has_spaces_for_a_tab = "\t" not in line and "  " in line.strip()
        if has_spaces_for_a_tab or any(cell.startswith('"') and cell.count('"') == 1 for cell in line.split("\t")):
            raise DataError(f"{file}, line {number}: write a term, a tab and its translation, all on one line.")
        if any(cells := [" ".join(tidy(_unquoted(cell)).split()) for cell in line.split("\t")]):
            yield number, [*cells, ""]


def _unquoted(cell: str) -> str:
    """A spreadsheet quotes a cell that holds a comma or a quote. Other quotes belong to the term."""
    return next(csv.reader([cell]))[0] if regex.fullmatch(r'"(?:[^"]|"")*"', cell) else cell


def _require_terms_first(rows: list[list[str]], file: InputFile) -> None:
    """With more than two columns, the first two must be the terms and their translations."""
    columns = [cells_of(rows, place) for place in range(3)]
    is_repetitive = len(columns[1]) > 3 and 2 * len(set(columns[1])) <= len(columns[1])  # as parts of speech are
    if not all(find_text(columns)[:2]) or is_repetitive:
        raise DataError(
            f"The glossary {file} has further columns, and its first two are not terms and their translations. Add a "
            "first line that gives those two columns their language codes."
        )


def _find_header(rows: list[Row], languages: Languages, file: InputFile) -> tuple[int, int, int] | None:
    """Return the header's row and the two columns, if the first row with two cells labels both sides."""
    index, cells = next(((index, cells) for index, (_, cells) in enumerate(rows) if sum(map(bool, cells)) > 1), (0, []))

    def places(labels: Iterable[str], matches: Callable[[str, str], bool]) -> list[int]:
        return [found[0] for label in labels if (found := [n for n, cell in enumerate(cells) if matches(cell, label)])]

    by_language = places(languages, same_language)
    for found in (by_language, places(_ROLES, lambda cell, role: bool(regex.fullmatch(role, cell, regex.I)))):
        if len(set(found)) == 2:
            return index, found[0], found[1]
    named = [cell for cell in cells if cell and is_major_language(cell)]
    if by_language and any(not same_language(cell, cells[by_language[0]]) for cell in named):
        raise DataError(
            f"The glossary {file} is for {listing(named)}, and the model for {listing(languages)}. Check it."
        )
    return None

"""Reading a glossary's file: a term and its translation on each line, and perhaps a header and notes."""

import csv
from collections.abc import Callable, Iterable, Iterator
from os import PathLike
from pathlib import Path

import regex

from oodnas.data.formats.content import cells_of, find_text
from oodnas.data.languages import is_major_language, same_language
from oodnas.data.lines import read_record_lines
from oodnas.data.messages import excerpt, listing
from oodnas.data.streams import InputFile
from oodnas.data.text import Languages, tidy
from oodnas.errors import DataError

Row = tuple[int, list[str]]  # its line, and at least two cells

_ROLES = ("(source|src)( term)?|term", "(target|tgt)( term)?|translation")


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
    for number, line in enumerate(read_record_lines(file), 1):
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

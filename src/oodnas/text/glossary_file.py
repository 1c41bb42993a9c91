"""Reading a glossary's file: a term and its translation on each line, and perhaps a header and notes."""

import csv
from collections.abc import Iterator
from os import PathLike
from pathlib import Path

import regex

from oodnas.data.formats.content import has_letters
from oodnas.data.languages import is_major_language, same_language
from oodnas.data.lines import read_record_lines
from oodnas.data.messages import excerpt, listing
from oodnas.data.streams import InputFile
from oodnas.data.text import Languages, tidy
from oodnas.errors import DataError

Row = tuple[int, list[str]]  # its line, and at least two cells


def read_terms(path: str | PathLike[str], languages: Languages | None) -> tuple[dict[str, str], bool]:
    """Return each term's translation, which is empty for one to keep, and whether a header gave the columns."""
    file = InputFile(Path(path).expanduser())
    if not file.path.is_file():
        raise DataError(f"The glossary {file} is no file. Check its path.")
    rows = list(_rows(file))
    header = _find_header(rows, languages, file) if languages else None
    first, *columns = header or (0, 0, 1)
    terms: dict[str, str] = {}
    for number, cells in rows[first:]:
        term, translation = ([*cells, *[""] * column][column] for column in columns)
        if translation and not term:
            raise DataError(f"{file}, line {number}: there is a translation, and no term. Write the term before it.")
        if term and terms.setdefault(term, translation) != translation:
            raise DataError(f"{file}, line {number}: '{excerpt(term)}' has another translation above. Keep one.")
    if not terms:
        raise DataError(f"The glossary {file} has no terms. Write one on each line.")
    if not any(terms.values()) and 2 * sum("," in term or ";" in term for term in terms) >= len(terms):
        raise DataError(f"The glossary {file} has commas or semicolons, and no tab. Save it tab-separated.")
    if not header and any(any(cells[2:]) for _, cells in rows) and 2 * sum(map(has_letters, terms)) <= len(terms):
        raise DataError(
            f"The glossary {file} begins with a column of numbers. Remove it, or add a header of languages."
        )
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


def _find_header(rows: list[Row], languages: Languages, file: InputFile) -> tuple[int, int, int] | None:
    """Return the first row of terms and the two columns, if the first row with two cells names both languages."""
    index, cells = next(((index, cells) for index, (_, cells) in enumerate(rows) if sum(map(bool, cells)) > 1), (0, []))
    source, target = (
        next((n for n, cell in enumerate(cells) if same_language(cell, code)), None) for code in languages
    )
    if source is not None and target is not None and source != target:
        return index + 1, source, target
    codes = [cell for cell in cells if cell]
    if codes and (source, target) != (None, None) and all(len(cell) == 2 and is_major_language(cell) for cell in codes):
        raise DataError(
            f"The glossary {file} is for {listing(codes)}, and the model for {listing(languages)}. Check it."
        )
    return None

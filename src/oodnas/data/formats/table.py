"""TSV and CSV, with or without a header."""

import csv
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice

from oodnas.data.formats.fields import Fields, Wanted
from oodnas.data.languages import is_language, same_language
from oodnas.data.lines import read_lines
from oodnas.data.streams import InputFile
from oodnas.data.text import Pair
from oodnas.errors import DataError
from oodnas.progress import log

Row = tuple[int, list[str]]  # the line that it starts on, and its cells less any empty ones at the end

_SAMPLE = 200  # lines
_MOST_TITLE_ROWS = 10
_MOST_LINES_IN_A_CELL = 50
_QUOTED = r'"[^"\t]*(?:""[^"\t]*)*"'
_CELL = rf'(?:{_QUOTED}|[^"\t]*)'
_SPREADSHEET_ROW = re.compile(rf"{_CELL}(?:\t{_CELL})*")
_ALL_QUOTED = re.compile(rf"{_QUOTED}(?:\t{_QUOTED})+")


def read_table(file: InputFile, wanted: Wanted) -> Iterator[Pair]:
    delimiter = "\t" if wanted.columns and ".csv" not in file.name.lower() else _find_delimiter(file, wanted)
    rows = _rows(read_lines(file), delimiter, delimiter != "\t" or _quotes_are_syntax(file), file)
    head = list(islice(rows, _MOST_TITLE_ROWS + 1))
    fields, width, skipped = _find_layout(head, wanted, file)
    if skipped > 1:
        log.info("%s: taking line %d as the header, and what is above it as a title", file, head[skipped - 1][0])
    header = head[skipped - 1][1] if skipped else None
    for number, cells in chain(head[skipped:], rows):
        if len(cells) > width:
            raise DataError(
                f"{file}, line {number}, has {len(cells)} columns where {width} are expected. Remove or quote the "
                f"stray {delimiter!r}, or add a header row that names the columns {wanted.src} and {wanted.tgt}."
            )
        if cells != header and (pair := fields.pair(cells + [""] * (width - len(cells)), wanted)):
            yield pair


def _rows(lines: Iterable[str], delimiter: str, quoted: bool, origin: object) -> Iterator[Row]:
    """Every row that holds anything."""
    split = ((number, line.split(delimiter)) for number, line in enumerate(lines, 1))
    for number, cells in _quoted_rows(lines, delimiter, origin) if quoted else split:
        while cells and not cells[-1].strip():
            cells.pop()
        if cells:
            yield number, cells


def _quoted_rows(lines: Iterable[str], delimiter: str, origin: object) -> Iterator[Row]:
    ended = (line.replace("\r", " ") + "\n" for line in lines)
    reader, start = csv.reader(ended, delimiter=delimiter, strict=True, skipinitialspace=True), 1
    try:
        for cells in reader:
            yield start, cells
            start = reader.line_num + 1
    except csv.Error as error:
        raise DataError(
            f"{origin}, line {start}, is not valid CSV ({error}). Close its quotes, and double any that are inside."
        ) from error


def _quotes_are_syntax(file: InputFile) -> bool:
    """In a TSV, quotes are text, unless the whole file uses them as a spreadsheet does."""
    needed, all_quoted, count = False, True, 0
    lines = filter(str.strip, read_lines(file))
    for count, row in enumerate(lines, 1):  # noqa: B007
        if '"' in row:
            for line in islice(lines, _MOST_LINES_IN_A_CELL) if row.count('"') % 2 else ():
                row += f"\n{line}"
                if not row.count('"') % 2:
                    break
            if not _SPREADSHEET_ROW.fullmatch(row):
                return False
            needed = needed or "\n" in row or any('""' in cell[1:-1] for cell in row.split("\t"))
        all_quoted = all_quoted and bool(_ALL_QUOTED.fullmatch(row))
    return needed or (all_quoted and count > 1)


def _find_delimiter(file: InputFile, wanted: Wanted) -> str:
    """The one that reveals a header, or else the one that gives most rows two columns."""
    lines = list(islice(filter(str.strip, read_lines(file)), _SAMPLE))
    if not file.name.lower().endswith(".csv") and 2 * sum("\t" in line for line in lines) >= len(lines):
        return "\t"
    usual, fitting = "," if file.name.lower().endswith(".csv") else "\t", {}
    for delimiter in dict.fromkeys(usual + "\t;,|"):
        rows: list[Row] = []
        with suppress(DataError):  # the wrong delimiter, or a sample that ends inside quotes
            rows.extend(_rows(lines, delimiter, delimiter != "\t", file))
        if _find_header(rows, wanted, file):
            return delimiter
        fitting[delimiter] = sum(len(cells) == (len(wanted.columns) or 2) for _, cells in rows)
    best, second = sorted(fitting, key=fitting.__getitem__, reverse=True)[:2]
    if fitting[best] == fitting[second] > 0 and usual == ",":
        raise DataError(
            f"{file}, from line 1, splits as well at {best!r} as at {second!r}. Add a header row, such as "
            f"{wanted.src}{second}{wanted.tgt}."
        )
    # Prose has commas too, so a file that is not called CSV must have them in every row.
    return best if usual == "," or fitting[best] == len(lines) else usual


def _find_header(rows: list[Row], wanted: Wanted, file: InputFile) -> tuple[Fields, int, int] | None:
    for index, (_, cells) in enumerate(rows[: _MOST_TITLE_ROWS + 1]):
        labels = [cell.strip('" ') for cell in cells]
        # Below a few pairs, a row such as "English, Deutsch" is one more. Only bare codes are a header there.
        below_pairs = sum(len(above) > 1 for _, above in rows[:index]) > 1
        if below_pairs and max(map(len, labels)) > 3:
            continue
        if fields := Fields.named(labels, wanted, file.name):
            return fields, len(cells), index + 1
        if len(cells) > 2:  # too wide for a title
            break
    return None


def _find_layout(head: list[Row], wanted: Wanted, file: InputFile) -> tuple[Fields, int, int]:
    """The fields, the number of columns, and how many rows come before the data."""
    if wanted.columns:
        if fields := Fields.named(wanted.columns, wanted, file.name):
            return fields, len(wanted.columns), 0
        raise wanted.missing(f"The column list for {file}", wanted.columns)
    if layout := _find_header(head, wanted, file):
        return layout
    first = next((cells for _, cells in head if len(cells) > 1), [])
    if _names_other_languages(first, wanted):
        raise wanted.missing(f"The header of {file}", first)
    return Fields.unnamed(wanted, file.name), 2, 0


def _names_other_languages(cells: list[str], wanted: Wanted) -> bool:
    """As `en, fr` does, while `English, Englisch` and `No, Nein` are text."""
    if not cells or not all(map(is_language, cells)) or same_language(cells[0], cells[1]):
        return False
    ours = any(same_language(cell, code) for cell in cells for code in (wanted.src, wanted.tgt))
    return ours or all(re.fullmatch("[a-z]{2,3}", cell) for cell in cells)

"""TSV, CSV and `source ||| target`: from lines to rows."""

import csv
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice

from oodnas.data.formats.content import SAMPLE
from oodnas.data.formats.fields import Wanted
from oodnas.data.formats.table import Row, filled, find_header, read_rows
from oodnas.data.lines import read_record_lines
from oodnas.data.streams import InputFile
from oodnas.data.text import Pair
from oodnas.errors import DataError

_TAB, _BARS = "\t", "|||"
_MOST_LINES_IN_A_CELL = 50
_CELL = r'(?:"[^"]*(?:""[^"]*)*"|[^"\t]*)'
_SPREADSHEET_ROW = re.compile(rf"{_CELL}(?:\t{_CELL})*")
_LONE_BAR = re.compile(r"[^|]\|[^|\s]")
_CELLS = re.compile(rf"(?:^|\t)({_CELL})")


def read_delimited(file: InputFile, wanted: Wanted) -> Iterator[Pair]:
    delimiter = _find_delimiter(file, wanted)
    quoted = _quotes_are_syntax(file) if delimiter == _TAB else delimiter != _BARS
    return read_rows(_rows(read_record_lines(file), delimiter, quoted, file), wanted, file)


def _rows(lines: Iterable[str], delimiter: str, quoted: bool, origin: object) -> Iterator[Row]:
    split = ((number, line.split(delimiter)) for number, line in enumerate(lines, 1) if line)
    return filled(_quoted_rows(lines, delimiter, origin) if quoted else split)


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
    """In a TSV, quotes are text, unless the whole file uses them as a spreadsheet does.

    A spreadsheet quotes the cells that need it, or every cell, or, as Excel does, just those with a comma.
    """
    needed = any_quoted = False
    all_quoted = commas_quoted = True
    count = width = 0
    lines = filter(str.strip, read_record_lines(file))
    for count, row in enumerate(lines, 1):  # noqa: B007
        if '"' not in row:
            all_quoted, commas_quoted = False, commas_quoted and "," not in row
            width = width if width > 1 else row.count(_TAB) + 1
            continue
        for line in islice(lines, _MOST_LINES_IN_A_CELL) if row.count('"') % 2 else ():
            row += f"\n{line}"
            if not row.count('"') % 2:
                break
        if not _SPREADSHEET_ROW.fullmatch(row):
            return False
        cells = _CELLS.findall(row)
        width = width if width > 1 else len(cells)
        # A quotation that opens in one cell and closes in a later one only looks like a quoted tab.
        if any(_TAB in cell and ("\n" in cell or len(cells) < max(width, 2)) for cell in cells):
            return False
        needed = needed or any(mark in cell[1:-1] for cell in cells for mark in ('""', "\n", _TAB))
        all_quoted = all_quoted and len(cells) > 1 and all(cell.startswith('"') for cell in cells)
        commas_quoted = commas_quoted and all(cell.startswith('"') == ("," in cell) for cell in cells)
        any_quoted = True
    return needed or (any_quoted and count > 1 and (all_quoted or commas_quoted))


def _find_delimiter(file: InputFile, wanted: Wanted) -> str:
    """Return the one that reveals a header, or else the one that gives most rows two columns."""
    lines = list(islice(filter(str.strip, read_record_lines(file)), SAMPLE))
    usual, fitting = "," if file.name.lower().endswith(".csv") else _TAB, {}
    tabs, bars = (sum(delimiter in line for line in lines) for delimiter in (_TAB, _BARS))
    if bars > tabs and 4 * bars >= len(lines):
        if all(_LONE_BAR.search(line) for line in lines):
            raise DataError(f"{file} has both ||| and | between its columns. Use one of them, or tabs.")
        return _BARS
    if usual == _TAB and 2 * tabs >= len(lines):
        return _TAB
    if wanted.columns and usual == _TAB:
        return _TAB
    for delimiter in dict.fromkeys(usual + "\t;,|"):
        rows: list[Row] = []
        with suppress(DataError):  # the wrong delimiter, or a sample that ends inside quotes
            rows.extend(_rows(lines, delimiter, delimiter != _TAB, file))
        if find_header(rows, wanted) is not None:
            return delimiter
        fitting[delimiter] = sum(len(cells) == (len(wanted.columns) or 2) for _, cells in rows)
    best, second = sorted(fitting, key=fitting.__getitem__, reverse=True)[:2]
    if not fitting[best] and usual == ",":  # a wider table, whose first row will be shown or split
        return max(fitting, key=lambda delimiter: sum(delimiter in line for line in lines))
    if fitting[best] == fitting[second] and usual == ",":
        raise DataError(
            f"{file}, from line 1, splits as well at {best!r} as at {second!r}. Add a header row, such as "
            f"{wanted.src}{second}{wanted.tgt}."
        )
    # Prose has commas too, so a file that is not called CSV must have them in every row, and no likelier delimiter.
    rivalled = best == "," and any(all(mark in line for line in lines) for mark in ";|")
    return best if usual == "," or (fitting[best] == len(lines) and not rivalled) else usual

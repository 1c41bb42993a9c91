"""Tables, with or without a header: TSV, CSV, `source ||| target`, and rows from other formats."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, compress, islice

from oodnas.corpora.formats.columns import (
    ATTRIBUTION,
    MAX_COLUMNS,
    SAMPLE,
    TARGET,
    Column,
    cells_of,
    choose_fields,
    find_text,
    has_letters,
    parse_label,
    refusal,
)
from oodnas.corpora.formats.fields import Fields, Wanted
from oodnas.corpora.formats.lines import read_lines
from oodnas.corpora.formats.lists import is_annotation
from oodnas.corpora.formats.streams import InputFile
from oodnas.corpora.languages import is_language, is_major_language, same_language
from oodnas.corpora.text import Pair, listing
from oodnas.errors import DataError

Row = tuple[int, list[str]]  # the line that it starts on, and its cells

_TAB, _BARS = "\t", "|||"
_MOST_TITLE_ROWS = 10
_MOST_LINES_IN_A_CELL = 50
_CELL = r'(?:"[^"]*(?:""[^"]*)*"|[^"\t]*)'
_SPREADSHEET_ROW = re.compile(rf"{_CELL}(?:\t{_CELL})*")
_CELLS = re.compile(rf"(?:^|\t)({_CELL})")
_LONE_BAR = re.compile(r"[^|]\|[^|\s]")


def read_rows(rows: Iterator[Row], wanted: Wanted, file: InputFile, unit: str = "line") -> Iterator[Pair]:
    """`unit` is what messages call a row."""
    head = list(islice(rows, SAMPLE))
    index = None if wanted.columns else find_header(head, wanted)
    if index is None and not wanted.columns and not all(map(str.isdecimal, wanted.sides)):
        index = next((n for n, (_, cells) in enumerate(head) if len(cells) > 1), None)  # a label implies a header
    header, body = (None, head) if index is None else (head[index][1], head[index + 1 :])
    sample = [cells for _, cells in body if cells != header]
    if header and any(_may_be_a_pair(cells, header) for _, cells in head[:index]):
        wanted.notes.warn(f"{file}: {unit} {head[index or 0][0]} is read as the header, and what is above as a title.")
    if labels := header or list(wanted.columns):
        fields = choose_fields(labels, sample, wanted, file)
        fields.report([f"column '{label.strip()}'" for label in labels], wanted)
    else:
        labels = [""] * max([2, *(len(cells) for cells in sample if wanted.sides), len(_first_row(sample))])
        fields = choose_fields(labels, sample, wanted, file) if wanted.sides else _unlabelled(head, wanted, file, unit)
        fields.report([f"unlabelled column {place + 1}" for place in range(len(labels))], wanted)
        wanted.notes.lacks_header = True
    width, last_side = len(labels), max(fields.source, fields.target)
    may_have_notes = wanted.kind != "corpus" and file.suffix != ".csv"  # in a CSV, a further cell may be a stray comma
    for number, cells in chain(body, rows):
        if len(cells) > width and not (may_have_notes and cells[last_side].strip()):
            raise DataError(
                f"{file}, {unit} {number}, has {len(cells)} columns where {width} are expected. Remove or quote the "
                f"stray delimiter, or add a header that labels every column, two as {wanted.src} and {wanted.tgt}."
            )
        if cells != header and (pair := fields.pair((cells + [""] * (width - len(cells))).__getitem__, wanted)):
            if wanted.kind == "glossary" and pair[1].strip() and not pair[0].strip():
                raise DataError(f"{file}, {unit} {number}: there is a translation, and no term. Write the term too.")
            yield pair


def filled(rows: Iterator[Row]) -> Iterator[Row]:
    """Yield the non-empty rows, without their trailing empty cells."""
    for number, cells in rows:
        while cells and not cells[-1].strip():
            cells.pop()
        if cells:
            yield number, cells


def find_header(rows: Sequence[Row], wanted: Wanted) -> int | None:
    """Return the index of the header, which may stand below a title.

    Below a row that may be a pair, `English, Igbo` may be a pair too. There, only codes or an empty row mark a header.
    """
    for index, (number, cells) in enumerate(rows[: _MOST_TITLE_ROWS + 1]):
        row = [parse_label(cell, wanted) for cell in cells[:MAX_COLUMNS]]
        labels = {column.label.casefold() for column in row if not column.label.isdecimal()}
        if wanted.sides and labels.issuperset(map(str.casefold, wanted.sides)):
            return index
        is_below_a_pair = any(_may_be_a_pair(above, cells) for _, above in rows[:index])
        is_set_apart = rows[index - 1][0] + 1 < number and [n for n, _ in rows[index + 1 : index + 2]] == [number + 1]
        are_codes = max(len(column.label) for column in row) <= 3
        if (
            (not is_below_a_pair or is_set_apart or are_codes)
            and _names_sides(row, wanted)
            and not _may_be_ordinary(row)
        ):
            return index
        if sum(bool(cell.strip()) for cell in cells) > 2:  # too wide for a title
            break
    return None


def _names_sides(row: list[Column], wanted: Wanted) -> bool:
    """Whether different cells name the two sides. "Text, Texte" is a sentence pair, and so is "English, Englisch"."""
    sources, targets = ({c.language for c in row if same_language(c.language or "", code)} for code in wanted.languages)
    roles = {column.role for column in row if column.role}
    names_one = any(wanted.includes(column.language or "") and not column.is_mention for column in row)
    return bool(sources and targets and len(sources | targets) > 1) or len(roles) + names_one > 1


def _first_row(rows: Sequence[list[str]]) -> list[str]:
    return next((cells for cells in rows if len(cells) > 1), [])


def _may_be_a_pair(cells: list[str], header: list[str]) -> bool:
    """A title has one cell of text, is narrower than the header, or is like `Project:, Shop`."""
    is_captioned = cells[0].rstrip().endswith(":") and not cells[-1].rstrip().endswith(":")
    return sum(map(has_letters, cells)) > 1 and len(cells) >= len(header) and not is_captioned


def _may_be_ordinary(row: list[Column]) -> bool:
    """Whether the row is like `References, Sources`, which as a header would turn the corpus round."""
    return [column.words for column in row] == [("reference",), ("source",)]


def _unlabelled(head: list[Row], wanted: Wanted, file: InputFile, unit: str) -> Fields:
    """Take the only two columns of text of a table with no header. Refuse it if a row may be a header after all."""
    rows = [cells for _, cells in head]
    if not (first := _first_row(rows)):
        return wanted.in_named_order(0, 1, file)
    start = rows.index(first)

    def unclear(problem: str) -> DataError:
        return refusal(f"{file}{problem}", first, rows[start + 1 :], wanted)

    is_tatoeba = len(first) == 3 and all(cell.startswith(ATTRIBUTION) for cell in cells_of(rows, 2))
    width = len(first) if wanted.kind == "corpus" else max(map(len, rows))
    if len(places := [0, 1] if is_tatoeba else _text_columns(rows, width, wanted)) != 2:
        number = next(number for number, cells in head if len(cells) == width)
        cause = "only one of its columns holds text" if len(places) == 1 else "no header says which are the two sides"
        raise unclear(f", {unit} {number}, has {width} columns, and {cause}")
    if not first[0].strip() and places[0] and len(cells_of(rows, 0)) > 1:  # as above a column of row numbers
        raise unclear(" seems to have a header, but that names no language")
    if _names_other_languages([first[place] for place in places if place < len(first)], wanted):
        raise wanted.missing(f"The header of {file}", first)
    if is_tatoeba and wanted.includes("en"):  # it puts English first
        return Fields(0, 1) if same_language(wanted.src, "en") else Fields(1, 0)
    fields = wanted.in_named_order(places[0], places[1], file)
    if fields.source < fields.target and any(wanted.is_reversed_in(title[0][:200]) for title in rows[:start]):
        raise unclear(f" has no header, and its title puts {wanted.tgt} first")
    for number, cells in (row for row in head[: _MOST_TITLE_ROWS + 1] if len(row[1]) > places[1]):
        row = [parse_label(cells[place], wanted) for place in (fields.source, fields.target)]
        source, target = ("" if column.is_mention else column.language or "" for column in row)
        is_in_order = same_language(row[0].language or "", wanted.src) or row[1].role == TARGET
        has_one_astray = same_language(source, wanted.tgt) != same_language(target, wanted.src)
        doubt = f", {unit} {number}: '{listing(cells)}' may be a header or a pair"
        if _names_sides(row, wanted) and (cells is first or not _may_be_ordinary(row)):
            if wanted.kind != "corpus" or not is_in_order:
                raise unclear(f"{doubt}. If it is the header, remove what is above it")
            wanted.notes.warn(f"{file}{doubt}. It is read as a pair, and so is what is above it.")
        elif cells is first and has_one_astray and not (source and target):
            raise unclear(f"{doubt}. If it is the header, label both sides")
    return fields


def _text_columns(rows: list[list[str]], width: int, wanted: Wanted) -> list[int]:
    """Return the columns that may be a side. A list's notes are mostly empty, always the same, or grammar."""
    cells = [cells_of(rows, place) for place in range(min(width, MAX_COLUMNS))]
    places = [place for place, own in enumerate(cells) if width == 2 or any(map(has_letters, own))]
    # Rows with the same number or name on both sides do not show which columns hold text.
    telling = [row for row in rows if width > 2 or (row[1:] and row[0] not in row[1] and row[1] not in row[0])]
    places = list(compress(places, find_text([cells_of(telling, place) for place in places], wanted)))
    if wanted.kind == "corpus" or len(places) < 2:
        return places

    def is_note(own: list[str]) -> bool:
        is_rare = 2 * len(own) <= len(cells[places[1]])
        return is_rare or (len(own) > 2 and len(set(own)) == 1) or all(map(is_annotation, own))

    # An empty cell before a further one may be a second tab, or a term to keep with its note.
    has_gaps = places[1] > places[0] + 1 or any(row[places[1] + 1 :] and not row[places[1]].strip() for row in rows)
    if has_gaps or 2 * sum(map(is_annotation, cells[places[1]])) > len(cells[places[1]]):
        return []
    return places[:2] + [place for place in places[2:] if not is_note(cells[place])]


def _names_other_languages(cells: list[str], wanted: Wanted) -> bool:
    """Whether a row is a header such as `en, fr`. `English, Englisch` and `No, Non` are text."""
    names = [c.label if c.is_mention else c.language or c.label for c in (parse_label(cell, wanted) for cell in cells)]
    if len(names) < 2 or not all(map(is_language, names)) or same_language(*names):
        return False
    # Short words such as `sun` and `sol` are the codes of small languages too.
    are_plain = all(is_major_language(name) and (len(name) > 3 or re.fullmatch("[a-z]+", name)) for name in names)
    return are_plain or any(map(wanted.includes, names))


def read_delimited(file: InputFile, wanted: Wanted) -> Iterator[Pair]:
    delimiter = _find_delimiter(file, wanted)
    quoted = _quotes_are_syntax(file) if delimiter == _TAB else delimiter != _BARS
    return read_rows(_rows(read_lines(file), delimiter, quoted, file), wanted, file)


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
    """Whether a TSV's quotes are CSV quoting. They are ordinary text, unless the whole file quotes like a spreadsheet.

    A spreadsheet quotes the cells that need it, or every cell, or, as Excel does, just those with a comma.
    """
    needed = any_quoted = False
    all_quoted = commas_quoted = True
    count = width = 0
    lines = filter(str.strip, read_lines(file))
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
    """Return the delimiter that shows a header, or else the one that gives the most rows the same width.

    `csv.Sniffer` will not do: a title, or the commas of ordinary prose, make it choose wrongly or give up.
    """
    lines = list(islice(filter(str.strip, read_lines(file)), SAMPLE))
    tabs, bars = (sum(delimiter in line for line in lines) for delimiter in (_TAB, _BARS))
    if bars > tabs and 4 * bars >= len(lines):
        if all(_LONE_BAR.search(line) for line in lines):
            raise DataError(f"{file} has both ||| and | between its columns. Use one of them, or tabs.")
        return _BARS
    is_list = wanted.kind != "corpus" and file.suffix != ".csv"
    if 2 * tabs >= len(lines) or (tabs and is_list):
        return _TAB
    fitting: Counter[str] = Counter()
    for delimiter in ",;|":
        with suppress(csv.Error):
            rows = list(filled(enumerate(csv.reader(lines, delimiter=delimiter))))
            if find_header(rows, wanted) is not None:
                return delimiter
            fitting[delimiter] = max(Counter(len(cells) for _, cells in rows if cells[1:]).values(), default=0)
    (best, most), (rival, nearly) = [*fitting.most_common(2), (",", 0), (",", 0)][:2]
    if file.suffix != ".csv" and (most < len(lines) or wanted.kind == "glossary"):  # prose has commas too
        return _TAB
    if nearly > 0.9 * most:
        raise DataError(
            f"{file}, from line 1, splits as well at {best!r} as at {rival!r}. Add a header row, such as "
            f"{wanted.src}{rival}{wanted.tgt}."
        )
    return best

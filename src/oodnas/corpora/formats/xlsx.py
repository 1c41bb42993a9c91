"""Excel workbooks."""

import warnings
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, time
from itertools import islice
from typing import IO, Any

from oodnas.corpora.formats.columns import SAMPLE
from oodnas.corpora.formats.fields import Wanted
from oodnas.corpora.formats.streams import InputFile
from oodnas.corpora.formats.table import Row, filled, find_header, read_rows
from oodnas.corpora.formats.xml import declares_entities
from oodnas.corpora.text import Pair, excerpt, listing
from oodnas.errors import DataError

_MOST_ROWS = 2**20  # Excel's own limit
_FREE_TAGS = 200_000
_TAGS_PER_BYTE = 3  # of the file on disk; a real workbook has about one


def read_xlsx(file: InputFile, wanted: Wanted) -> Iterator[Pair]:
    """Read the only visible sheet that holds anything, or else the only one with a header."""
    import openpyxl  # slow to import

    with file.open_seekable() as stream:
        with _reporting_faults(file), warnings.catch_warnings():
            warnings.simplefilter("ignore")  # they are about styles and extensions, which we do not use
            _check_parts(stream, file)
            book = openpyxl.load_workbook(stream, read_only=True, data_only=True, keep_links=False)
        visible = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
        heads = {sheet: head for sheet in visible if (head := list(islice(_rows(sheet, file), SAMPLE)))}
        sheets = [sheet for sheet, head in heads.items() if len(heads) == 1 or find_header(head, wanted) is not None]
        if heads and len(sheets) != 1:
            raise DataError(
                f"{file} has the sheets {listing([sheet.title for sheet in heads])}, of which {len(sheets)} have a "
                f"header that names {wanted.src} and {wanted.tgt}. Hide all but one, or save that one as CSV."
            )
        for sheet in sheets:
            if others := [other.title for other in heads if other is not sheet]:
                wanted.notes.warn(f"{file}: only the sheet {excerpt(sheet.title)} is read, and not {listing(others)}.")
            yield from read_rows(_rows(sheet, file), wanted, file, "row")


def _check_parts(stream: IO[bytes], file: InputFile) -> None:
    """Refuse a decompression bomb, or declared entities, before the slow parser reads them."""
    archive = zipfile.ZipFile(stream)
    file.check_document(sum(part.file_size for part in archive.infolist()))
    tags_left = _FREE_TAGS + _TAGS_PER_BYTE * file.path.stat().st_size
    for name in archive.namelist():
        if (tags_left := tags_left - (part := archive.read(name)).count(b"<")) < 0:
            raise DataError(f"{file} holds far more markup than a workbook of its size does. Save it as CSV.")
        if name.endswith(".xml") and b"<!ENTITY" in part.replace(b"\0", b""):  # in UTF-16 too
            raise declares_entities(file)


def _rows(sheet: Any, file: InputFile) -> Iterator[Row]:
    with _reporting_faults(file):
        sheet.reset_dimensions()  # some programs state them wrongly
        rows = enumerate(sheet.iter_rows(), 1)
        yield from filled((number, [_text(cell) for cell in row]) for number, row in islice(rows, _MOST_ROWS))
        if next(rows, None):
            raise DataError(f"{file} has over {_MOST_ROWS:,} rows, the limit for its format. Save it as CSV.")


def _text(cell: Any) -> str:
    value = cell.value
    if value is None or cell.data_type == "e":  # an error, such as #N/A
        return ""
    if isinstance(value, datetime) and value.time() == time():
        return value.date().isoformat()
    if isinstance(value, str) and "_x" in value:  # as in _x000D_, for a carriage return
        from openpyxl.utils.escape import unescape

        return unescape(value).encode(errors="replace").decode()
    return str(value)


@contextmanager
def _reporting_faults(file: InputFile) -> Iterator[None]:
    try:
        yield
    except (DataError, MemoryError):
        raise
    except Exception as error:  # openpyxl lets through whatever a damaged part leads to
        raise DataError(
            f"{file} is not a whole Excel workbook ({excerpt(error, 200)}). Save it again as .xlsx, or as CSV."
        ) from error

"""JSON Lines, a JSON list of the same records, and an object that holds such lists."""

import json
from collections.abc import Iterator
from contextlib import closing
from itertools import chain
from typing import Any

from oodnas.data.formats.fields import Wanted, split_language_pair
from oodnas.data.formats.records import Record, as_text, read_records
from oodnas.data.formats.table import Row, read_rows
from oodnas.data.languages import is_major_language
from oodnas.data.lines import read_document, read_record_lines, read_text
from oodnas.data.streams import InputFile
from oodnas.data.text import Pair
from oodnas.errors import DataError

MAX_VALUES = 2**24  # in one document, counted by its commas and brackets

_DECODER = json.JSONDecoder(strict=False, parse_int=str, parse_float=str)


def read_json(file: InputFile, wanted: Wanted) -> Iterator[Pair]:
    by_line = _is_by_line(file)
    records, unit = (_lines(file), "line") if by_line else (enumerate(_document(file, wanted), 1), "record")
    if first := next(records, None):
        records = chain([first], records)
        if isinstance(first[1], list):
            yield from read_rows(_as_rows(records, file, unit), wanted, file, unit)
        else:
            yield from read_records(records, wanted, file, unit)


def _lines(file: InputFile) -> Iterator[Record]:
    for number, line in enumerate(read_record_lines(file), 1):
        if line.strip():
            yield number, _parse(line.lstrip("\ufeff"), file, number)


def _document(file: InputFile, wanted: Wanted) -> Iterator[Any]:
    text = read_document(file).strip() or "[]"
    if sum(map(text.count, ",[{")) > MAX_VALUES:
        raise DataError(f"{file} has over {MAX_VALUES:,} values, the limit for one JSON document. Use JSON Lines.")
    document = _parse(text, file)
    if _is_record(document):
        yield document
    elif isinstance(document, list):
        yield from document
    elif isinstance(document, dict):
        stated = _stated_languages(document, wanted)
        for name, group in document.items():
            shared = stated | _stated_languages({"list": name}, wanted) if split_language_pair(name) else stated
            for record in group if isinstance(group, list) else ():
                if shared and isinstance(record, list) and len(record) == 2:
                    record = {"source": record[0], "target": record[1]}
                yield shared | record if shared and isinstance(record, dict) else record


def _stated_languages(wrapper: dict[str, Any], wanted: Wanted) -> dict[str, str]:
    """Return what the object around the records says of their languages, as fields for each record."""
    inner = (item for value in wrapper.values() if isinstance(value, dict) for item in value.items())
    return {
        f"{key} (language)": value
        for key, value in chain(wrapper.items(), inner)
        if isinstance(value, str) and (wanted.includes(value) or is_major_language(value) or split_language_pair(value))
    }


def _as_rows(records: Iterator[Record], file: InputFile, unit: str) -> Iterator[Row]:
    for number, record in records:
        try:
            if not isinstance(record, list) or len(record) < 2:
                raise ValueError("this is not a list of two sentences")
            cells = [as_text(value) for value in record]
        except ValueError as error:
            raise DataError(f'{file}, {unit} {number}: {error}. A record should be like ["...", "..."].') from None
        yield number, cells


def _is_by_line(file: InputFile) -> bool:
    """The content decides, since people give either suffix to either form."""
    with closing(read_text(file)) as blocks:
        start = next(blocks, "").lstrip()
    line = start.partition("\n")[0]
    try:
        value, end = _DECODER.raw_decode(line)
    except (ValueError, RecursionError):
        opens_a_document = line.startswith("[") or line.strip() == "{"
        return file.name.lower().endswith((".jsonl", ".ndjson")) and not opens_a_document
    return _is_record(value) or (isinstance(value, dict) and bool(start[end:].strip()))


def _is_record(value: Any) -> bool:
    """Whether this is one record, rather than a collection of them."""
    if isinstance(value, dict):
        return not any(isinstance(item, list) and item and isinstance(item[0], dict | list) for item in value.values())
    return isinstance(value, list) and bool(value) and not isinstance(value[0], dict | list)


def _parse(text: str, file: InputFile, line: int | None = None) -> Any:
    try:
        return _DECODER.decode(text)
    except json.JSONDecodeError as error:
        raise DataError(f"{file}, line {line or error.lineno}, is not valid JSON ({error.msg}). Correct it.") from error
    except RecursionError as error:
        raise DataError(f"{file}, line {line or 1}, is nested too deeply to be a corpus. Check the file.") from error

"""Records with named fields: JSON, JSON Lines and Parquet."""

import json
from collections import Counter
from collections.abc import Iterator
from functools import lru_cache
from itertools import chain, islice
from typing import Any

from oodnas.corpora.formats.columns import choose_fields
from oodnas.corpora.formats.fields import Fields, Wanted, split_language_pair
from oodnas.corpora.formats.labels import SAMPLE
from oodnas.corpora.formats.lines import read_lines, read_text
from oodnas.corpora.formats.streams import InputFile
from oodnas.corpora.formats.table import Row, read_rows
from oodnas.corpora.languages import is_major_language
from oodnas.corpora.text import Pair, excerpt, listing
from oodnas.errors import DataError

MAX_VALUES = 2**24  # in one document, counted by its commas and brackets

_DECODER = json.JSONDecoder(strict=False, parse_int=str, parse_float=str)

_BATCH = 8  # Parquet rows read at a time; few, because a tiny file can repeat one long string in every row
_BYTES_PER_VALUE = 8  # each value counts as at least this, so that a billion empty rows are refused as a bomb

Record = tuple[int, Any]  # its number, and its content

_CHAT_DIRECTIONS = {"agent": "en-de", "customer": "de-en"}  # WMT20 chat states no languages


def read_json(file: InputFile, wanted: Wanted) -> Iterator[Pair]:
    by_line = _is_by_line(file)
    records, unit = (_lines(file), "line") if by_line else (enumerate(_document(file, wanted), 1), "record")
    if first := next(records, None):
        records = chain([first], records)
        if isinstance(first[1], list):
            yield from read_rows(_as_rows(records, file, unit), wanted, file, unit)
        else:
            yield from read_records(records, wanted, file, unit)


def read_parquet(file: InputFile, wanted: Wanted) -> Iterator[Pair]:
    return read_records(enumerate(_records(file), 1), wanted, file, "row")


def read_records(records: Iterator[Record], wanted: Wanted, file: InputFile, unit: str) -> Iterator[Pair]:
    """`unit` is what messages call a record."""
    head = list(islice(records, SAMPLE))
    objects = [_unwrap(content) for _, content in head if isinstance(content, dict)]
    number, first = 0, None

    @lru_cache(maxsize=256)  # records may differ in their keys
    def fields_for(keys: tuple[str, ...]) -> tuple[Fields, list[str]]:
        """Return the fields, and the keys that they use."""
        sample = [[_sampled(record.get(key)) for key in keys] for record in objects]
        fields = choose_fields(keys, sample, wanted, file, f"{file}, {unit} {number}: its keys are")
        fields.report([f"field '{key}'" for key in keys], wanted)
        return fields, [keys[place] for place in (fields.source, fields.target, *fields.direction)]

    def lacks_a_side(record: dict[str, Any]) -> bool:
        """Whether the record has one of the usual two side fields, and nothing for the other side."""
        try:
            sides = fields_for(usual)[1][:2] if usual and tuple(record) != usual else []
        except DataError:
            return False
        has_language = any(wanted.includes(key) for key in record.keys() - set(sides))
        return bool(sides) and (sum(key in record for key in sides) == 1 or not record) and not has_language

    shapes = Counter(map(tuple, objects))
    usual = max(
        shapes, key=lambda keys: (sum(map(wanted.includes, keys)), len(keys) > 1, shapes[keys], len(keys)), default=()
    )
    for number, content in chain(head, records):
        try:
            if not isinstance(content, dict):
                raise ValueError("this is not an object")
            record = _unwrap(content)
            if "utteranceID" in record and _is_turn(record) and record["speaker"] not in _CHAT_DIRECTIONS.values():
                raise ValueError(f"the speaker '{excerpt(record['speaker'])}' is neither agent nor customer")
            if lacks_a_side(record):
                yield "", ""
                continue
            fields, used = fields_for(tuple(record))
            first = first or used
            # A record that lacks a side must not have another of its fields taken for it.
            if used != first and not all(map(wanted.includes, used + first)):
                raise ValueError(f"its sides would be {listing(used)}, but those of the first are {listing(first)}")
            pair = fields.pair([as_text(value) if key in used else "" for key, value in record.items()], wanted)
        except ValueError as error:
            example = f'{{"{wanted.src}": "...", "{wanted.tgt}": "..."}}'
            raise DataError(f"{file}, {unit} {number}: {error}. A record should be like {example}.") from None
        if pair:
            yield pair


def _lines(file: InputFile) -> Iterator[Record]:
    for number, line in enumerate(read_lines(file), 1):
        if line.strip():
            yield number, _parse(line.lstrip("\ufeff"), file, number)


def _document(file: InputFile, wanted: Wanted) -> Iterator[Any]:
    text = "".join(read_text(file, whole=True)).strip() or "[]"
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
    """Whether the file is JSON Lines. The content decides, since people use either suffix for either format."""
    start = next(read_text(file)).lstrip()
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


def _records(file: InputFile) -> Iterator[dict[str, Any]]:
    try:
        import pyarrow
        from pyarrow.parquet import ParquetFile
    except ImportError:
        raise DataError(f"{file} is Parquet, which needs pyarrow. Run: pip install pyarrow") from None

    try:
        with file.open_seekable() as stream, ParquetFile(stream, pre_buffer=False) as table:
            groups = map(table.metadata.row_group, range(table.num_row_groups))
            chunks = (group.column(place) for group in groups for place in range(group.num_columns))
            file.check_expansion(sum(c.total_uncompressed_size + _BYTES_PER_VALUE * c.num_values for c in chunks))
            size = 0
            for batch in table.iter_batches(_BATCH, use_threads=False):
                file.check_expansion(size := size + batch.nbytes)
                for row in batch.to_pylist(maps_as_pydicts="strict"):
                    yield {key: str(value) if type(value) is int else value for key, value in row.items()}
    except (pyarrow.ArrowException, OSError, ValueError, KeyError, OverflowError) as error:
        raise DataError(f"{file} is not a whole Parquet file ({excerpt(error, 200)}). Get a fresh copy.") from error


def _unwrap(record: dict[str, Any]) -> dict[str, Any]:
    """Return the object that holds the sides, with a chat's speaker turned into a direction."""
    if inner := next((v for k, v in record.items() if k.casefold() == "translation" and isinstance(v, dict)), None):
        record = inner if len(record) == 1 else {k: v for k, v in record.items() if _states_direction(k)} | inner
    if _is_turn(record):
        speaker = str(record["speaker"]).strip().casefold()
        return record | {"speaker": _CHAT_DIRECTIONS.get(speaker, record["speaker"])}
    return record


def _is_turn(record: dict[str, Any]) -> bool:
    """Whether this is a turn of a chat that states its direction only by its speaker."""
    return {"speaker", "source", "target"} <= record.keys() and not any(map(_states_direction, record))


def _states_direction(key: str) -> bool:
    return "lang" in key.casefold() or key in ("lp", "direction")


def _sampled(value: Any) -> str:
    """Return a value as a sample cell: empty if it is missing, and a non-text marker if it is not a string."""
    return value if isinstance(value, str) else "" if value is None or value != value else "[...]"


def as_text(value: Any) -> str:
    if value is None or value != value:  # pandas writes a missing cell as NaN
        return ""
    if not isinstance(value, str):
        raise ValueError(f"a {type(value).__name__} stands where a sentence should")
    try:
        value.encode()
    except UnicodeError:
        raise ValueError("it holds half of a surrogate pair") from None
    return value

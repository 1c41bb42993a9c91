"""Records with named fields: JSON, JSON Lines and Parquet."""

import json
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice
from typing import Any

from oodnas.corpora.formats.columns import SAMPLE, choose_fields
from oodnas.corpora.formats.fields import Wanted, split_language_pair
from oodnas.corpora.formats.lines import read_lines, read_text
from oodnas.corpora.formats.streams import InputFile
from oodnas.corpora.formats.table import read_rows
from oodnas.corpora.languages import is_major_language
from oodnas.corpora.text import Pair, excerpt, listing
from oodnas.errors import DataError

Record = tuple[int, Any]  # its number, and its content

_MAX_VALUES = 2**24  # in one document, counted by its commas and brackets
_DECODER = json.JSONDecoder(strict=False, parse_int=str, parse_float=str)
_BATCH = 8  # Parquet rows read at a time; few, because a tiny file can repeat one long string in every row
_BYTES_PER_VALUE = 8  # each value counts as at least this, so that a billion empty rows are refused as a bomb
_CHAT_DIRECTIONS = {"agent": "en-de", "customer": "de-en"}  # WMT20 chat states no languages


def read_json(file: InputFile, wanted: Wanted) -> Iterator[Pair]:
    if not _is_by_line(file):
        return _read_records(enumerate(_document(file, wanted), 1), wanted, file, "record")
    lines = ((number, line.lstrip("\ufeff")) for number, line in enumerate(read_lines(file), 1) if line.strip())
    return _read_records(((number, _parse(line, file, number)) for number, line in lines), wanted, file, "line")


def read_parquet(file: InputFile, wanted: Wanted) -> Iterator[Pair]:
    return _read_records(enumerate(_parquet_rows(file), 1), wanted, file, "row")


def _read_records(records: Iterator[Record], wanted: Wanted, file: InputFile, unit: str) -> Iterator[Pair]:
    """Read lists as a table's rows, and objects as one whose header is their keys. Messages call a record `unit`."""

    def each(convert: Callable[[Any], Any], records: Iterable[Record]) -> Iterator[Record]:
        for number, content in records:
            try:
                yield number, convert(content)
            except ValueError as error:
                example = f'{{"{wanted.src}": "...", "{wanted.tgt}": "..."}}, or each like ["...", "..."]'
                raise DataError(f"{file}, {unit} {number}: {error}. Each record should be like {example}.") from None

    def pair(record: dict[str, Any]) -> Pair | None:
        has_no_side = keys[fields.source] not in record and keys[fields.target] not in record
        found = fields.pair(lambda place: _as_text(record.get(keys[place])), wanted)
        if found and not all(found) and record and (has_no_side or any(map(wanted.includes, record.keys() - keys))):
            raise ValueError(f"its keys are {listing(record)}, unlike those of the other records")
        return found

    head = list(islice(records, SAMPLE))
    if head and isinstance(head[0][1], list):
        yield from read_rows(each(_as_row, chain(head, records)), wanted, file, unit)
    elif objects := [record for _, record in each(_as_object, head)]:
        keys = list(dict.fromkeys(chain.from_iterable(objects)))
        sample = [[_sampled(record.get(key)) for key in keys] for record in objects]
        fields = choose_fields(keys, sample, wanted, file, f"{file}, {unit} {head[0][0]}: its keys are")
        fields.report([f"field '{key}'" for key in keys], wanted)
        yield from (found for _, found in each(pair, each(_as_object, chain(head, records))) if found)


def _document(file: InputFile, wanted: Wanted) -> Iterator[Any]:
    text = "".join(read_text(file, whole=True)).strip() or "[]"
    if sum(map(text.count, ",[{")) > _MAX_VALUES:
        raise DataError(f"{file} has over {_MAX_VALUES:,} values, the limit for one JSON document. Use JSON Lines.")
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


def _parquet_rows(file: InputFile) -> Iterator[dict[str, Any]]:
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


def _as_row(record: Any) -> list[str]:
    if not isinstance(record, list) or len(record) < 2:
        raise ValueError("this is not a list of two sentences")
    return list(map(_as_text, record))


def _as_object(record: Any) -> dict[str, Any]:
    """Return the object that holds the sides, with a chat's speaker turned into a direction."""
    if not isinstance(record, dict):
        raise ValueError("this is not an object")
    if inner := next((v for k, v in record.items() if k.casefold() == "translation" and isinstance(v, dict)), None):
        record = {key: value for key, value in record.items() if _states_direction(key)} | inner
    if {"speaker", "source", "target"} <= record.keys() and not any(map(_states_direction, record)):
        if direction := _CHAT_DIRECTIONS.get(str(record["speaker"]).strip().casefold()):
            return {**record, "speaker": direction}
        if "utteranceID" in record:
            raise ValueError(f"the speaker '{excerpt(record['speaker'])}' is neither agent nor customer")
    return dict(record)


def _states_direction(key: str) -> bool:
    return "lang" in key.casefold() or key in ("lp", "direction")


def _sampled(value: Any) -> str:
    """Return a value as a sample cell: empty if it is missing, and a non-text marker if it is not a string."""
    return value if isinstance(value, str) else "" if value is None or value != value else "[...]"


def _as_text(value: Any) -> str:
    if value is None or value != value:  # pandas writes a missing cell as NaN
        return ""
    if not isinstance(value, str):
        raise ValueError(f"a {type(value).__name__} stands where a sentence should")
    return value.encode().decode()  # which refuses half of a surrogate pair

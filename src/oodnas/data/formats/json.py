"""JSON Lines, a JSON list of the same records, and the conversations of WMT20 chat."""

import json
from collections.abc import Iterator
from contextlib import closing
from functools import lru_cache
from typing import Any

from oodnas.data.formats.fields import Fields, Wanted
from oodnas.data.lines import read_document, read_lines, read_text
from oodnas.data.streams import InputFile
from oodnas.data.text import Pair
from oodnas.errors import DataError

_CHAT_SPEAKERS = {"agent": ("en", "de"), "customer": ("de", "en")}  # WMT20 chat states no languages
_DECODER = json.JSONDecoder(strict=False, parse_int=str, parse_float=str)


def read_json(file: InputFile, wanted: Wanted) -> Iterator[Pair]:
    for place, record in _records(file):
        try:
            pair = _pair(record, wanted, file.name)
            "".join(pair or ()).encode()
        except ValueError as error:  # half of a surrogate pair is one too
            raise DataError(
                f'{file}, {place}: {error}. A record should be like {{"{wanted.src}": "...", "{wanted.tgt}": "..."}}.'
            ) from error
        if pair:
            yield pair


def _records(file: InputFile) -> Iterator[tuple[str, Any]]:
    if file.name.lower().endswith((".jsonl", ".ndjson")) or _starts_with_a_record(file):
        for number, line in enumerate(read_lines(file), 1):
            if line.strip():
                yield f"line {number}", _parse(line.lstrip("\ufeff"), file, number)
        return
    document = _parse(read_document(file).strip() or "[]", file)
    if _is_record(document):
        document = [document]
    groups = document.values() if isinstance(document, dict) else [document]
    records = (record for group in groups if isinstance(group, list) for record in group)
    yield from ((f"record {number}", record) for number, record in enumerate(records, 1))


def _starts_with_a_record(file: InputFile) -> bool:
    with closing(read_text(file)) as blocks:
        line = next(blocks, "").lstrip().partition("\n")[0]
    try:
        return _is_record(_DECODER.raw_decode(line)[0])
    except (ValueError, RecursionError):
        return False


def _is_record(value: Any) -> bool:
    """As opposed to a collection of them."""
    if isinstance(value, dict):
        return not any(isinstance(item, list) and item and isinstance(item[0], dict) for item in value.values())
    return isinstance(value, list) and bool(value) and not isinstance(value[0], dict | list)


def _parse(text: str, file: InputFile, line: int | None = None) -> Any:
    try:
        return _DECODER.decode(text)
    except json.JSONDecodeError as error:
        raise DataError(f"{file}, line {line or error.lineno}, is not valid JSON ({error.msg}). Correct it.") from error
    except RecursionError as error:
        raise DataError(f"{file}, line {line or 1}, is nested too deeply to be a corpus. Check the file.") from error


_named_fields = lru_cache(maxsize=256)(Fields.named)


def _pair(record: Any, wanted: Wanted, file_name: str) -> Pair | None:
    if isinstance(record, list) and len(record) == 2:
        return Fields.unnamed(wanted, file_name).pair([_text(value) for value in record], wanted)
    if not isinstance(record, dict):
        raise ValueError("this is neither an object nor a list of two sentences")
    record = next((v for k, v in record.items() if k.casefold() == "translation" and isinstance(v, dict)), record)
    if {"speaker", "source", "target"} <= record.keys() and not any("lang" in key for key in record):
        if languages := _CHAT_SPEAKERS.get(str(record["speaker"]).strip().casefold()):
            return wanted.orient((_text(record["source"]), _text(record["target"])), *languages)
        if "utteranceID" in record:
            raise ValueError(f"the speaker '{record['speaker']}' is neither agent nor customer")
    fields = _named_fields(tuple(record), wanted, file_name)
    if fields is None:
        raise ValueError(f"its keys are {', '.join(record) or 'missing'}")
    used = vars(fields).values()
    return fields.pair([_text(value) if n in used else "" for n, value in enumerate(record.values())], wanted)


def _text(value: Any) -> str:
    if value is None or value != value:  # pandas writes a missing cell as NaN
        return ""
    if not isinstance(value, str):
        raise ValueError(f"a {type(value).__name__} stands where a sentence should")
    return value

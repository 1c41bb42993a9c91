"""Records with named fields, as JSON and Parquet hold them."""

from collections import Counter
from collections.abc import Iterator
from functools import lru_cache
from itertools import chain, islice
from typing import Any

from oodnas.data.formats.columns import choose_fields
from oodnas.data.formats.content import SAMPLE
from oodnas.data.formats.fields import Fields, Wanted
from oodnas.data.messages import excerpt, listing
from oodnas.data.streams import InputFile
from oodnas.data.text import Pair
from oodnas.errors import DataError

Record = tuple[int, Any]  # its number, and its content

_CHAT_DIRECTIONS = {"agent": "en-de", "customer": "de-en"}  # WMT20 chat states no languages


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
        """Whether it has one side as most records have it, and nothing for the other."""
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
    """A value that is no string stands as an empty cell, or as one that is not text."""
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

"""JSON resources, as i18next, Flutter, browser extensions and FormatJS keep them. Only string values are replaced."""

import json
from collections.abc import Iterator
from functools import partial
from typing import Any

import regex

from oodnas.corpora.languages import standard_code
from oodnas.documents.messages import ICU_SIGN, Message
from oodnas.documents.segments import Content, Passage, Piece, TextDocument
from oodnas.translation.text.spans import spliced

_STRING = regex.compile(r'("(?:[^"\\]++|\\.)*+")(\s*+:)?')  # with a colon, it is a key
_MESSAGE_KEYS = {"message", "defaultMessage"}
_NOTE_KEYS = {"description", "placeholders", "meaning", "comment", "context", "example", "id", "hash"}
_METADATA_KEY = regex.compile(r"@@?[\w.$-]*|\$(?:schema|id|ref|comment|type|anchor)|_+comments?_*|_.+\.comment|//.*")


class _Object(list[tuple[str, Any]]):
    """An object's members in the file's order, with any repeated keys."""


class Json(TextDocument):
    def read(self) -> None:
        text = self.text()
        try:
            root = json.loads(text, object_pairs_hook=_Object, parse_int=bool)
            strings = list(_strings(root, "", True, _describes_its_messages(root)))
        except (ValueError, RecursionError) as error:
            raise self.damaged("JSON", error, "Correct it. Comments and trailing commas are not JSON.") from error
        is_icu = any(is_message and ICU_SIGN.search(value) for _, value, is_message in strings)
        edits: list[tuple[int, int, Piece]] = []
        places = (found for found in _STRING.finditer(text) if not found[2])
        for found, (key, value, is_message) in zip(places, strings, strict=True):
            if is_message:
                message = Message(self, [value], is_icu=is_icu)
                edits.append((*found.span(), Passage(message.segment, partial(self._write, message), [found[0]])))
            elif key == "@@locale" and self.is_stale(value):
                edits.append((*found.span(), json.dumps(standard_code(self.languages[1], True))))
        self.pieces = list(spliced(text, edits))

    def _write(self, message: Message, _: Content) -> str | None:
        content = message.translation()
        return None if content is None else json.dumps(self.written(content), ensure_ascii=False)


def _keys(value: Any) -> set[str]:
    return {key for key, _ in value} if isinstance(value, _Object) else set()


def _describes_its_messages(root: Any) -> bool:
    """Return whether most entries hold a message beside notes for translators, as a browser extension's do."""
    members = root if isinstance(root, _Object) else []
    entries = [_keys(value) for key, value in members if not _METADATA_KEY.fullmatch(key)]
    described = [keys for keys in entries if keys & _MESSAGE_KEYS and keys <= _MESSAGE_KEYS | _NOTE_KEYS]
    return 2 * len(described) > len(entries)


def _strings(value: Any, key: str, is_message: bool, has_notes: bool) -> Iterator[tuple[str, str, bool]]:
    """Yield each string value in order, with its key, and whether it is for the program's users to read."""
    if isinstance(value, str):
        yield key, value, is_message
    elif isinstance(value, list):
        keys = _keys(value)
        notes = _NOTE_KEYS if "message" in keys and (has_notes or "placeholders" in keys) else set()
        notes = keys - {"defaultMessage"} if "defaultMessage" in keys and keys & _NOTE_KEYS else notes
        for own, item in value if isinstance(value, _Object) else (("", item) for item in value):
            describes_a_key = own.startswith("@") and own[1:] in keys
            is_note = describes_a_key or _METADATA_KEY.fullmatch(own) or own in notes
            yield from _strings(item, own, is_message and not is_note, has_notes)

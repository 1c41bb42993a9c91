"""JSON resources, as i18next, Flutter, browser extensions and FormatJS keep them. Only string values are replaced."""

import json
from collections.abc import Iterator
from typing import Any

import regex

from oodnas.documents.icu import with_branches_apart
from oodnas.documents.segments import Content, TextDocument

_STRING = regex.compile(r'("(?:[^"\\]++|\\.)*+")(\s*+:)?')  # with a colon, it is a key
_MESSAGE_KEYS = ("message", "defaultMessage")


class _Object(list[tuple[str, Any]]):
    """An object's members in the file's order, with any repeated keys."""


class Json(TextDocument):
    def read(self) -> None:
        text, done = self.text(), 0
        try:
            root = json.loads(text, object_pairs_hook=_Object, parse_int=bool)
            wanted = list(_are_messages(root, _describes_its_messages(root)))
        except (ValueError, RecursionError) as error:
            raise self.damaged("JSON", error, "Correct it. Comments and trailing commas are not JSON.") from error
        self.pieces = []
        for found, is_message in zip((one for one in _STRING.finditer(text) if not one[2]), wanted, strict=True):
            if is_message:
                self.pieces += [
                    text[done : found.start()],
                    self.passage(list(with_branches_apart([json.loads(found[1])])), self._write, found[1]),
                ]
                done = found.end()
        self.pieces.append(text[done:])

    def _write(self, content: Content) -> str:
        return json.dumps(self.written(content), ensure_ascii=False)


def _describes_its_messages(root: Any) -> bool:
    """Return whether each entry holds a message beside notes for translators, as a browser extension's does."""
    entries = (
        [dict(value) if isinstance(value, _Object) else {} for _, value in root] if isinstance(root, _Object) else []
    )
    notes = {"description", "placeholders", "meaning", *_MESSAGE_KEYS}
    return bool(entries) and all(entry.keys() & set(_MESSAGE_KEYS) and entry.keys() <= notes for entry in entries)


def _are_messages(value: Any, has_notes: bool, is_wanted: bool = True, depth: int = 0) -> Iterator[bool]:
    """Say of each string value, in order, whether it is for people to read. Keys such as `@meta` hold metadata."""
    if isinstance(value, str):
        yield is_wanted
    elif isinstance(value, list):
        for key, item in value if isinstance(value, _Object) else (("", item) for item in value):
            is_note = key.startswith(("@", "$")) or (has_notes and depth == 1 and key not in _MESSAGE_KEYS)
            yield from _are_messages(item, has_notes, is_wanted and not is_note, depth + 1)

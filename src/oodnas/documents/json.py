"""JSON resources, as i18next, Flutter, browser extensions and FormatJS keep them. Only string values are replaced."""

import json
from collections.abc import Iterator
from typing import Any

import regex

from oodnas.documents.segments import Code, Content, TextDocument
from oodnas.text.spans import Kind

_STRING = regex.compile(r'("(?:[^"\\]++|\\.)*+")(\s*+:)?')  # with a colon, it is a key
_MESSAGE_KEYS = ("message", "defaultMessage")
_BRANCH = r"\s*+(?:offset:\d+\s*+)?=?[\w-]++\s*+\{"
_CHOICE = regex.compile(rf"(?P<opens>\{{\s*+\w++\s*+,\s*+(?:plural|select|selectordinal)\s*+,{_BRANCH})")
_IN_A_CHOICE = regex.compile(rf"{_CHOICE.pattern}|(?P<noun>#|\{{[^{{}}]*+\}})|\}}{_BRANCH}|(?P<closes>\}}\s*+\}})")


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
                    self.passage(_content(json.loads(found[1])), self._write, found[1]),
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


def _content(message: str) -> Content:
    """Each branch of an ICU choice, as in `{n, plural, one {# dog} other {# dogs}}`, is translated by itself."""
    content: Content = []
    done = depth = 0
    while found := (_IN_A_CHOICE if depth else _CHOICE).search(message, done):
        content += [
            message[done : found.start()],
            Code(Kind.NOUN if found.lastgroup == "noun" else Kind.BREAK, found[0]),
        ]
        done, depth = found.end(), depth + (found.lastgroup == "opens") - (found.lastgroup == "closes")
    return [*content, message[done:]]

"""The messages of a `.mo` file that hold a directive such as `%<PRIu64>`. They have tables that polib does not read."""

import struct
from collections.abc import Iterator
from typing import Any

import polib

_LAST_SEGMENT = 2**32 - 1


def system_dependent_entries(content: bytes, encoding: str) -> Iterator[Any]:
    order, room = "<" if content.startswith(b"\xde") else ">", 4 * len(content)

    def numbers(count: int, offset: int) -> tuple[int, ...]:
        return struct.unpack_from(f"{order}{count}I", content, offset)

    def text(table: int, index: int) -> list[str]:
        """A string is stored as stretches of text, each followed by the number of a directive's name."""
        nonlocal room
        (place,) = numbers(1, table + 4 * index)
        parts: list[bytes] = []
        (start,), name = numbers(1, place), 0
        while name != _LAST_SEGMENT:
            size, name = numbers(2, place + 4 + 4 * len(parts))
            length, offset = (0, 0) if name == _LAST_SEGMENT else numbers(2, names + 8 * name)
            directive = content[offset : offset + length].rstrip(b"\0")
            parts += [content[start : start + size], b"<%b>" % directive if directive.startswith(b"PRI") else directive]
            start, room = start + size, room - size - length - 8
            if room < 0:
                raise ValueError("its entries overlap")
        return b"".join(parts).rstrip(b"\0").decode(encoding).split("\0")

    if not numbers(1, 4)[0] & 0xFFFF:  # the minor revision
        return
    _, names, count, messages, translations = numbers(5, 28)
    for index in range(count):
        (message, *plural), forms = text(messages, index), text(translations, index)
        others = (
            {"msgid_plural": plural[0], "msgstr_plural": dict(enumerate(forms))} if plural else {"msgstr": forms[0]}
        )
        yield polib.MOEntry(msgid=message.rpartition("\x04")[2], **others)

"""Telling whether a file is still as we wrote it, so that a user's own file or edit is never overwritten.

A file is compared with the checksum of what was written. A page or a model card is passed around, so it carries its
checksum in its last line. A run keeps those of its other files in its folder. All others are kept in the cache.
"""

import hashlib
import os
import zlib
from contextlib import suppress
from pathlib import Path
from typing import Literal

from oodnas.storage.files import cache_folder, file_digest, write_text

Writer = Literal["translate", "report", "card"] | Path  # a path is the folder of the run that writes the file

_SEALS: dict[Writer, str] = {
    "report": "<!-- oodnas keeps this page up to date until it is edited. {:08x} -->\n",
    "card": "\n<!-- oodnas keeps this card up to date until it is edited. {:08x} -->\n",
}


def is_unedited(path: Path, writer: Writer) -> bool:
    """Return whether `path` holds nothing, or just what `writer` last wrote there."""
    if not (path.is_file() and path.stat().st_size):
        return True
    if (entry := _entry(path, writer)).is_file() and entry.read_text() == file_digest(path):
        return True
    if not (seal := _SEALS.get(writer)):
        return False
    content, length = path.read_bytes(), len(seal.format(0))
    return content[-length:] == seal.format(zlib.crc32(content[:-length])).encode()


def sealed(text: str, writer: Writer) -> str:
    """Return a page or a card, followed by its checksum."""
    return text + _SEALS[writer].format(zlib.crc32(text.encode()))


def record(path: Path, writer: Writer) -> None:
    """Keep the checksum of a file that has just been written. If that fails, the file counts as the user's."""
    with suppress(OSError):
        write_text(_entry(path, writer), file_digest(path))


def _entry(path: Path, writer: Writer) -> Path:
    if isinstance(writer, Path):
        return writer / ".written" / path.relative_to(writer)
    return cache_folder() / "written" / writer / hashlib.sha256(os.fsencode(path.resolve())).hexdigest()

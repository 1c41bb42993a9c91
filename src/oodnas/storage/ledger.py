"""A record of the files that commands wrote, so that a user's own file or edit is never overwritten."""

import hashlib
import os
from contextlib import suppress
from pathlib import Path

from oodnas.storage.files import cache_folder, file_digest, write_text


def record(path: Path, command: str) -> None:
    """Record that `command` has just written `path`. If recording fails, the file is treated as the user's."""
    with suppress(OSError):
        write_text(_entry(path, command), file_digest(path))


def may_replace(path: Path, command: str) -> bool:
    """Return whether `path` holds nothing, or just what `command` last wrote there."""
    if not (path.is_file() and path.stat().st_size):
        return True
    return (entry := _entry(path, command)).is_file() and entry.read_text() == file_digest(path)


def _entry(path: Path, command: str) -> Path:
    return cache_folder() / "written" / command / hashlib.sha256(os.fsencode(path.resolve())).hexdigest()

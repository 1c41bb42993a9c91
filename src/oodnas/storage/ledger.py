"""Which files we wrote, so that a user's file, or a user's edit of ours, is never taken for one to replace."""

import hashlib
import os
from contextlib import suppress
from itertools import count
from pathlib import Path

from oodnas.progress import log
from oodnas.storage.files import cache_folder, write_text


def _entry(path: Path) -> Path:
    return cache_folder() / "written" / hashlib.sha256(os.fsencode(path.resolve())).hexdigest()


def _digest(path: Path) -> str:
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while block := file.read(2**20):
            digest.update(block)
    return digest.hexdigest()


def record(path: Path) -> None:
    """Note that we have just written `path`. If that fails, the file only counts as the user's."""
    with suppress(OSError):
        write_text(_entry(path), _digest(path))


def may_replace(path: Path) -> bool:
    """Return whether `path` holds nothing, or just what we last wrote there."""
    if not (path.is_file() and path.stat().st_size):
        return True
    return _entry(path).is_file() and _entry(path).read_text() == _digest(path)


def write_keeping_edits(path: Path, text: str) -> None:
    """Write one of a run's own files. If the user has edited it, that version gets a name of its own first."""
    if _entry(path).is_file() and not may_replace(path) and path.read_bytes() != text.encode():
        names = (path.with_name(f"{path.stem}.edited-{number}{path.suffix}") for number in count(1))
        path.rename(kept := next(name for name in names if not name.exists()))
        log.warning("%s had been edited. That version is now %s.", path, kept.name)
    write_text(path, text)
    record(path)

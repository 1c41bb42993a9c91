"""Hashes of files. Those of large ones are remembered, so that a second run need not read them again."""

import hashlib
import json
import re
from contextlib import suppress
from pathlib import Path

from oodnas.storage.files import cache_folder, write_json

_WORTH_REMEMBERING = 2**26  # bytes
_CHECKSUMS = "checksums.json"


def file_digest(path: Path, algorithm: str = "sha256") -> str:
    digest, status = hashlib.new(algorithm, usedforsecurity=False), path.stat()
    # Every write changes the ctime, which no tool can set back.
    stamp = (algorithm, path.resolve(), status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
    note = cache_folder() / "digests" / hashlib.sha256(repr(stamp).encode()).hexdigest()
    with suppress(OSError):
        if re.fullmatch(f"[0-9a-f]{{{2 * digest.digest_size}}}", known := note.read_text(errors="replace")):
            return known
    with path.open("rb") as stream:
        while block := stream.read(2**20):
            digest.update(block)
    if status.st_size >= _WORTH_REMEMBERING:
        note.parent.mkdir(parents=True, exist_ok=True)
        note.write_text(digest.hexdigest())
    return digest.hexdigest()


def write_checksums(folder: Path) -> None:
    write_json(folder / _CHECKSUMS, {path.name: file_digest(path) for path in sorted(folder.iterdir())})


def find_damage(folder: Path) -> Path | None:
    """Return a file that is missing or has changed since `write_checksums`, if there is one."""
    path = folder / _CHECKSUMS
    try:
        for name, digest in dict(json.loads(path.read_bytes())).items():
            if file_digest(path := folder / str(name)) != digest:
                return path
    except (OSError, ValueError, TypeError):
        return path
    return None

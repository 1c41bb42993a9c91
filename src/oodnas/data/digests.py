"""Hashes of files. Those of large ones are remembered, so that a second run need not read them again."""

import hashlib
from contextlib import suppress
from pathlib import Path

from oodnas.storage.files import cache_folder

_WORTH_REMEMBERING = 2**26  # bytes


def file_digest(path: Path, algorithm: str = "sha256") -> str:
    digest, status = hashlib.new(algorithm, usedforsecurity=False), path.stat()
    # Every write changes the ctime, which no tool can set back.
    stamp = (algorithm, path.resolve(), status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
    note = cache_folder() / "digests" / hashlib.sha256(repr(stamp).encode()).hexdigest()
    with suppress(OSError):
        if len(known := note.read_text()) == 2 * digest.digest_size:
            return known
    with path.open("rb") as stream:
        while block := stream.read(2**20):
            digest.update(block)
    if status.st_size >= _WORTH_REMEMBERING:
        note.parent.mkdir(parents=True, exist_ok=True)
        note.write_text(digest.hexdigest())
    return digest.hexdigest()

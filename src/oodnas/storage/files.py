"""Writing files atomically, reading versioned JSON, hashing, and locating the cache."""

import hashlib
import json
import os
import platform
import re
import secrets
import shutil
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import psutil
from pooch import os_cache

from oodnas.errors import StorageError

_HOST = f"{zlib.crc32(platform.node().encode()):08x}"  # on a shared disk, a process number alone would be ambiguous
_NAME_KEPT = 50  # characters of the target's name kept in a draft's name, which must fit the file system's limit

_WORTH_REMEMBERING = 2**26  # bytes; the digests of files this large are cached
_CHECKSUMS = "checksums.json"


def cache_folder() -> Path:
    """Where downloads and prepared data are kept. `OODNAS_CACHE` moves it."""
    chosen = os.environ.get("OODNAS_CACHE")
    return Path(chosen).expanduser().absolute() if chosen else Path(os_cache("oodnas"))


@contextmanager
def replacing(target: Path) -> Iterator[Path]:
    """Yield a path beside `target` at which to build a file or folder; flush and rename it on success.

    Each writer has a draft of its own, and the last to finish wins. Drafts of killed processes are removed.
    """
    if target.name in ("", ".."):
        raise StorageError(f"{target} is a folder. Name a file.")
    target = target.resolve() if target.is_symlink() else target  # replace a link's target, not the link
    name = f".{_HOST}-{os.getpid()}-{secrets.token_hex(4)}.{target.name[-_NAME_KEPT:]}"
    draft, old = (target.with_name(f"{name}.{kind}") for kind in ("partial", "old"))
    target.parent.mkdir(parents=True, exist_ok=True)
    for abandoned in target.parent.glob(f".{_HOST}-[0-9]*-*.partial"):
        if not psutil.pid_exists(int(abandoned.name.split("-")[1])):
            with suppress(OSError):  # another writer is removing it too
                remove(abandoned)
    try:
        yield draft
        for path in filter(Path.is_file, draft.rglob("*")) if draft.is_dir() else [draft]:
            flush_to_disk(path)
        if target.is_dir() and not draft.is_dir():
            raise StorageError(f"{target} is a folder, and a file would replace it. Name a file.")
        if target.is_dir():  # set aside, so that no half-deleted folder ever has the real name
            remove(old)
            target.replace(old)
        draft.replace(target)
        if os.name == "posix":
            flush_to_disk(target.parent)
    except OSError as error:
        error.filename = str(target) if error.filename is None or str(draft) in str(error.filename) else error.filename
        raise
    finally:
        remove(draft)
    remove(old)


def flush_to_disk(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY if path.is_dir() else os.O_RDWR)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    elif path.is_symlink() or path.exists():
        path.unlink()


def write_bytes(path: Path, content: bytes) -> None:
    with replacing(path) as draft:
        draft.write_bytes(content)


def write_text(path: Path, text: str) -> None:
    write_bytes(path, text.encode())


def write_json(path: Path, content: Any) -> None:
    write_text(path, to_json(content, indent=2) + "\n")


def to_json(content: Any, indent: int | None = None) -> str:
    """Strict JSON, in which NaN and infinity become null."""
    finite = json.loads(json.dumps(content), parse_constant=lambda _: None)
    return json.dumps(finite, indent=indent, ensure_ascii=False)


def fingerprint(content: object) -> str:
    """Return a short hash of JSON data. Stored runs hold these, so the way that it is computed must not change."""
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:16]


def read_versioned_json(path: Path, newest: int) -> dict[str, Any]:
    try:
        content = json.loads(path.read_bytes())
    except OSError as error:
        raise StorageError(f"Cannot read {path}: {error.strerror}.") from error
    except (ValueError, RecursionError) as error:
        raise StorageError(f"{path} is not valid JSON ({error}). Correct it, or restore it from a copy.") from error
    return check_format(content, newest, path)


def check_format(content: Any, newest: int, origin: Path) -> dict[str, Any]:
    """Refuse content that has no format version, or one that this release does not know."""
    version = content.get("format") if isinstance(content, dict) else None
    if type(version) is not int or version < 1:
        raise StorageError(f'{origin} has no format version. It should hold "format": {newest}.')
    if version > newest:
        raise StorageError(f"{origin} has format {version}, and this oodnas reads up to {newest}. Upgrade oodnas.")
    return dict(content)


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

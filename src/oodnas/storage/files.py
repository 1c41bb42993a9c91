"""Writing files whole or not at all, and reading ours back."""

import hashlib
import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from platformdirs import user_cache_path

from oodnas.errors import StorageError


def cache_folder() -> Path:
    """Where downloads and prepared data are kept. `OODNAS_CACHE` moves it."""
    chosen = os.environ.get("OODNAS_CACHE")
    return Path(chosen).expanduser().absolute() if chosen else user_cache_path("oodnas")


@contextmanager
def replacing(target: Path) -> Iterator[Path]:
    """Yield a path beside `target` at which to build a file or folder; flush and rename it on success.

    The caller must be the only writer of `target`. A draft left by a killed process is overwritten.
    """
    if target.name in ("", ".."):
        raise StorageError(f"{target} is a folder. Name a file.")
    target = target.resolve() if target.is_symlink() else target  # a link stays, and what it leads to is replaced
    draft, old = (target.with_name(f".{target.name}.{kind}") for kind in ("partial", "old"))
    target.parent.mkdir(parents=True, exist_ok=True)
    remove(draft)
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


def write_text(path: Path, text: str) -> None:
    with replacing(path) as draft:
        draft.write_text(text, encoding="utf-8", newline="\n")


def write_bytes(path: Path, content: bytes) -> None:
    with replacing(path) as draft:
        draft.write_bytes(content)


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

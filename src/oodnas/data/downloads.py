"""Fetching a file into the cache, once, whole, and checked."""

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

from filelock import FileLock

from oodnas.data.digests import file_digest
from oodnas.data.streams import is_whole
from oodnas.data.transfer import discard, transfer
from oodnas.errors import DataError
from oodnas.progress import log
from oodnas.storage.files import cache_folder, flush_to_disk

_WEB_PAGE = re.compile(rb"\s*<(!doctype html|html)", re.IGNORECASE)


def relative_place(url: str) -> str:
    """Return HOST/PATH: where a mirror keeps the file, and the cache too, so that a cache can serve as a mirror."""
    parts = urlsplit(url)
    steps = [parts.netloc.rpartition("@")[2], *filter(None, parts.path.split("/"))]
    if parts.scheme not in ("http", "https") or len(steps) < 2 or parts.query or {"", ".", ".."} & set(steps):
        raise DataError(f"{url} is not the plain address of a file. Give one such as https://HOST/PATH.")
    return "/".join(steps)


def fetch(urls: str | Sequence[str], known_hash: str | None = None) -> Path:
    """Return the cached copy of a file, trying its URLs in turn. `known_hash` is `sha256:...` or `md5:...`."""
    urls = [urls] if isinstance(urls, str) else urls
    places = [cache_folder() / "downloads" / relative_place(url) for url in urls]
    target = next(filter(Path.is_file, places), places[0])
    target.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(target.with_name(f".{target.name}.lock")):
        problems = []
        if target.is_file():
            mismatch = _mismatch(target, known_hash)
            if (mismatch or not known_hash) and (damage := _damage_in_cache(target)):
                _set_aside(target, damage)
            elif mismatch:  # it stays until there is a better one, since the user may yet accept it
                problems.append(f"{target} is not the expected file: {mismatch}.")
            else:
                return target
        mirror = os.environ.get("OODNAS_MIRROR")
        draft = target.with_name(f".partial.{target.name}")
        for url in urls:
            log.info("Fetching %s", url)
            fault = transfer(f"{mirror.rstrip('/')}/{relative_place(url)}" if mirror else url, draft, target.name)
            if not fault and (fault := _damage(draft, thorough=not known_hash) or _mismatch(draft, known_hash)):
                discard(draft)
            if not fault:
                return _keep(draft, target)
            problems.append(f"Cannot fetch {url}{' through OODNAS_MIRROR' if mirror else ''}: {fault}.")
        if draft.exists():
            problems.append("Run the same command again, and the download goes on where it stopped.")
        raise DataError("\n".join([*problems, f"Get it another way, and save it as {target}"]))


def _record_of(target: Path) -> Path:
    """Return the file that holds the hash which `target` had when it was known to be whole."""
    return target.with_name(f".{target.name}.sha256")


def _keep(draft: Path, target: Path) -> Path:
    if target.exists():
        _set_aside(target, "its hash is not the expected one")
    flush_to_disk(draft)
    draft.replace(target)
    discard(draft)
    _record_of(target).write_text(file_digest(target))
    return target


def _set_aside(target: Path, reason: str) -> None:
    """It is not deleted, since the user may have put it there."""
    aside = target.replace(target.with_name(f"{target.name}.damaged"))
    _record_of(target).unlink(missing_ok=True)
    log.warning("%s cannot be used: %s. It is now %s, which you may delete.", target, reason, aside.name)


def _damage_in_cache(target: Path) -> str | None:
    with suppress(OSError, ValueError):
        if re.fullmatch("[0-9a-f]{64}", recorded := _record_of(target).read_text()):
            return None if recorded == file_digest(target) else "it has changed since it was fetched"
    if not (damage := _damage(target, thorough=True)):
        _record_of(target).write_text(file_digest(target))
    return damage


def _damage(path: Path, thorough: bool) -> str | None:
    """`thorough` also reads an archive to its end."""
    with path.open("rb") as stream:
        head = stream.read(256)
    if not head.strip(b"\0") or _WEB_PAGE.match(head):
        return "it is a web page" if head.strip(b"\0") else "it is empty"
    return "it is damaged or cut short" if thorough and not is_whole(path) else None


def _mismatch(path: Path, known_hash: str | None) -> str | None:
    algorithm, _, expected = (known_hash or "").partition(":")
    if known_hash and (found := file_digest(path, algorithm)) != expected:
        return f"its {algorithm} hash is {found}, not {expected} (data.check_hashes=false accepts it as it is)"
    return None

"""Fetching a URL into the cache, once, whole, and checked."""

import os
import re
import shutil
import time
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

from filelock import FileLock

from oodnas.data.digests import file_digest
from oodnas.errors import DataError
from oodnas.progress import log, progress_bar
from oodnas.storage.files import cache_folder, replacing

ATTEMPTS = 4
FIRST_PAUSE = 1.0  # seconds; it doubles

_WEB_PAGE = re.compile(rb"\s*<(!doctype html|html)", re.IGNORECASE)


def relative_place(url: str) -> str:
    """HOST/PATH: where a mirror keeps the file, and the cache too, so that a cache can serve as a mirror."""
    parts = urlsplit(url)
    steps = [parts.netloc.rpartition("@")[2], *filter(None, parts.path.split("/"))]
    if parts.scheme not in ("http", "https") or len(steps) < 2 or parts.query or {"", ".", ".."} & set(steps):
        raise DataError(f"{url} is not the plain address of a file. Give one such as https://HOST/PATH.")
    return "/".join(steps)


def fetch(url: str, known_hash: str | None = None) -> Path:
    """`known_hash` is `sha256:...` or `md5:...`."""
    place = relative_place(url)
    target = cache_folder() / "downloads" / place
    target.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(target.with_name(f".{target.name}.lock")):
        if target.is_file():
            if fault := _fault(target, known_hash):
                raise DataError(f"{target} is not the file of {url}: {fault}. Delete it, to fetch it again.")
            return target
        mirror = os.environ.get("OODNAS_MIRROR")
        origin = f"{mirror.rstrip('/')}/{place}" if mirror else url
        log.info("Fetching %s", url)
        with replacing(target) as draft:
            if fault := _transfer(origin, draft, target.name) or _fault(draft, known_hash):
                through = " through OODNAS_MIRROR" if mirror else ""
                raise DataError(f"Cannot fetch {url}{through}: {fault}.\nGet it another way, and save it as {target}")
    return target


def _fault(path: Path, known_hash: str | None) -> str | None:
    with path.open("rb") as stream:
        head = stream.read(256)
    if not head or _WEB_PAGE.match(head):
        return "it is a web page" if head else "it is empty"
    algorithm, _, expected = (known_hash or "").partition(":")
    if known_hash and (found := file_digest(path, algorithm)) != expected:
        return f"its {algorithm} hash is {found}, not {expected} (data.check_hashes=false accepts it as it is)"
    return None


def _transfer(origin: str, draft: Path, title: str) -> str | None:
    """Copy or download. Gives the reason if that fails."""
    if not origin.startswith(("http://", "https://")):
        path = Path(url2pathname(urlsplit(origin).path) if origin.startswith("file:") else origin).expanduser()
        if not path.is_file():
            return f"there is no {path}"
        shutil.copyfile(path, draft)
        return None

    import pooch  # slow to import
    import requests

    for attempt in range(ATTEMPTS):
        try:
            with progress_bar(title, "B", total=1) as bar:  # pooch sets the real total
                headers = {"Accept-Encoding": "identity"}
                pooch.HTTPDownloader(bar, chunk_size=2**18, headers=headers)(origin, str(draft), None)
            return None
        except requests.RequestException as error:
            status = None if error.response is None else error.response.status_code
            # The error's own text would repeat any password in the mirror's address.
            reason = f"the server answered {status}" if status else f"the connection failed ({type(error).__name__})"
            if attempt + 1 == ATTEMPTS or (status and status < 500 and status not in (408, 429)):
                break
            log.warning("%s: %s. Trying again.", title, reason)
            time.sleep(FIRST_PAUSE * 2**attempt)
    return reason

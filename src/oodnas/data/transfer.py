"""Copying or downloading one file. A broken download goes on where it stopped, in this run or the next."""

import hashlib
import json
import re
import shutil
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

from oodnas.progress import log, progress_bar

ATTEMPTS = 4  # in a row that get no further
FIRST_PAUSE = 1.0  # seconds; it doubles

_TIMEOUT = 30  # seconds
_CHUNK = 2**18


def transfer(origin: str, draft: Path, title: str) -> str | None:
    """Fill `draft` from a URL or a path. Return the reason if that fails."""
    if not origin.startswith(("http://", "https://")):
        path = Path(url2pathname(urlsplit(origin).path) if origin.startswith("file:") else origin).expanduser()
        if not path.is_file():
            return f"there is no {path}"
        discard(draft)
        shutil.copyfile(path, draft)
        return None

    import requests  # slow to import
    import urllib3

    failures, furthest = 0, _size(draft)
    while True:
        try:
            _download(origin, draft, title)
            return None
        except (requests.RequestException, urllib3.exceptions.HTTPError, EOFError) as error:
            status = error.response.status_code if isinstance(error, requests.HTTPError) else None
            # The error's own text would repeat any password in the mirror's address.
            reason = f"the server answered {status}" if status else f"the connection failed ({type(error).__name__})"
        failures = 1 if _size(draft) > furthest else failures + 1
        furthest = max(furthest, _size(draft))
        if failures == ATTEMPTS or (status and status < 500 and status not in (408, 429)):
            if not _version_note(draft).exists():
                discard(draft)
            return reason
        log.warning("%s: %s. Trying again.", title, reason)
        time.sleep(FIRST_PAUSE * 2 ** (failures - 1))


def discard(draft: Path) -> None:
    draft.unlink(missing_ok=True)
    _version_note(draft).unlink(missing_ok=True)


def _version_note(draft: Path) -> Path:
    """Return the file that says what `draft` is the start of. Without it, a download starts over."""
    return draft.with_name(f"{draft.name}.version")


def _size(draft: Path) -> int:
    return draft.stat().st_size if draft.exists() else 0


def _version(url: str, headers: Mapping[str, str], total: int) -> list[object]:
    return [hashlib.sha256(url.encode()).hexdigest(), headers.get("ETag"), headers.get("Last-Modified"), total]


def _download(url: str, draft: Path, title: str) -> None:
    import requests

    start, begun = 0, None
    with suppress(OSError, ValueError):
        begun, start = json.loads(_version_note(draft).read_bytes()), _size(draft)
    headers = {"Accept-Encoding": "identity"} | ({"Range": f"bytes={start}-"} if start else {})
    with requests.get(url, headers=headers, stream=True, timeout=_TIMEOUT) as response:
        if start and response.status_code in (206, 416):
            span = re.fullmatch(r"bytes (\d+)-\d+/(\d+)", response.headers.get("Content-Range", ""))
            if not span or int(span[1]) != start or _version(url, response.headers, total := int(span[2])) != begun:
                discard(draft)  # the rest would belong to another file
                return _download(url, draft, title)
        else:
            response.raise_for_status()
            length = "" if "Content-Encoding" in response.headers else response.headers.get("Content-Length", "")
            total = int(length) if length.isdecimal() else 0
            discard(draft)
            if total and (not start or response.headers.get("Accept-Ranges") == "bytes"):
                _version_note(draft).write_text(json.dumps(_version(url, response.headers, total)))
        with draft.open("ab") as file, progress_bar(title, "B", total or None, _size(draft)) as bar:
            while block := response.raw.read1(_CHUNK, decode_content=True):  # read() would lose a last, short block
                bar.update(file.write(block))
    if _size(draft) < total:
        raise EOFError
    return None

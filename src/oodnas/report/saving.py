"""Saving a report without replacing any file but an earlier report that nobody has edited."""

import zlib
from pathlib import Path

from oodnas.storage import ledger
from oodnas.storage.files import write_text


def _seal(page: bytes) -> str:
    return f"<!-- oodnas keeps this page up to date until it is edited. {zlib.crc32(page):08x} -->\n"


def sealed(page: str) -> str:
    """A page carries its own checksum, since it moves with its run to machines whose ledger does not know it."""
    return f"{page}\n" + _seal(f"{page}\n".encode())


def is_unedited(path: Path) -> bool:
    if ledger.may_replace(path, "report"):
        return True
    content, length = path.read_bytes(), len(_seal(b""))
    return content[-length:] == _seal(content[:-length]).encode()


def save_report(report: str, target: Path, force: bool = False) -> bool:
    """Return False, and write nothing, if `target` holds something else."""
    if target.is_char_device() or target.is_fifo():  # such as /dev/stdout
        target.write_bytes(report.encode())
    elif force or is_unedited(target):
        write_text(target, report)
        ledger.record(target, "report")
    else:
        return False
    return True

"""Reading a file's bytes through any compression or archive. Nothing is ever unpacked to disk."""

import bz2
import gzip
import io
import lzma
import re
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO, Any

from oodnas.corpora.text import excerpt
from oodnas.errors import DataError

BLOCK = 2**20
_MAX_NESTING = 3
_MAX_EXPANSION = 500  # times the size on disk; text reaches about 10
_FREE_EXPANSION = 32 * 2**20  # bytes that any file may expand to
_MAX_DOCUMENT = 512 * 2**20  # bytes, for formats that are parsed whole
_MAX_DOCUMENT_EXPANSION = 100  # the lower limit for those formats, since parsing multiplies their size in memory

_DECOMPRESSORS: dict[bytes, Callable[[Any], Any]] = {
    rb"\x1f\x8b": gzip.open,
    rb"\xfd7zXZ\x00": lzma.open,
    rb"BZh[1-9](1AY&SY|\x17rE8P\x90)": bz2.open,
}
_DAMAGE = (EOFError, OSError, lzma.LZMAError, tarfile.TarError, zipfile.BadZipFile, zlib.error)


@dataclass(frozen=True)
class InputFile:
    """A file on disk, or one member of a zip or tar archive there."""

    path: Path
    member: str | None = None
    encoding: str | None = None

    def __str__(self) -> str:
        return f"{self.path} ({self.member})" if self.member else str(self.path)

    @property
    def name(self) -> str:
        """The file's name, without any compression suffixes."""
        return re.sub(r"(?i)(\.(gz|xz|bz2|zip))+$", "", PurePosixPath(self.member or self.path.name).name)

    @property
    def suffix(self) -> str:
        return PurePosixPath(self.name).suffix.lower()

    def blocks(self, size: int = BLOCK) -> Iterator[bytes]:
        """Yield the decompressed content."""
        with _reporting_faults(self), self.path.open("rb") as raw:
            stream, total = self._unpacked(raw), 0
            while block := stream.read(size):
                self.check_expansion(total := total + len(block))
                yield block

    def head(self, size: int = BLOCK) -> bytes:
        return next(self.blocks(size), b"")

    def read_whole(self) -> bytes:
        content = io.BytesIO()
        for block in self.blocks():
            self.check_document(content.tell() + content.write(block))
        return content.getvalue()

    def open_seekable(self) -> IO[bytes]:
        """Open a binary format that needs seeking. A compressed file is read into memory."""
        with _reporting_faults(self):
            return io.BytesIO(self.read_whole()) if self.member or self.name != self.path.name else self.path.open("rb")

    def check_document(self, size: int) -> None:
        """Refuse content of `size` bytes, if that is too much for a format that is parsed whole."""
        self.check_expansion(size, _MAX_DOCUMENT_EXPANSION)
        if size > _MAX_DOCUMENT:
            raise DataError(f"{self} is over {_MAX_DOCUMENT >> 20} MiB, the limit for its format. Save it as TSV.")

    def check_expansion(self, size: int, most: int = _MAX_EXPANSION) -> None:
        """Refuse a decompression bomb. `size` is the number of bytes that it has expanded to so far."""
        if size > _FREE_EXPANSION and size > most * self.path.stat().st_size:
            raise DataError(
                f"{self} expands to over {most} times its size, which real text does not. "
                "If you trust it, unpack it first, or save it as TSV."
            )

    def _unpacked(self, stream: Any) -> Any:
        """Compression is known by its signature. A zip is known by its suffix, since Office files are zips too."""
        if self.member:
            wanted = PurePosixPath(self.member)  # equal with or without a leading ./
            stream = next((opener() for name, opener in _members(stream) if PurePosixPath(name) == wanted), None)
            if stream is None:
                raise DataError(f"{self.path} holds no file named {self.member}. Check that it is the right archive.")
        if (self.member or self.path.name).lower().endswith(".zip") and _is_zip(stream):
            if len(members := list(_members(stream))) != 1:
                raise DataError(f"{self} holds {len(members)} files where one is expected. Unpack it first.")
            stream = members[0][1]()
        for _ in range(_MAX_NESTING + 1):
            if not (openers := [one for magic, one in _DECOMPRESSORS.items() if re.match(magic, stream.peek(16))]):
                return stream
            stream = openers[0](stream)
        raise DataError(f"{self} is compressed more than {_MAX_NESTING} times over. Unpack it first.")


def archive_members(path: Path) -> list[str]:
    """Return the files inside a zip or tar archive, or none if `path` is something else."""
    with _reporting_faults(path), path.open("rb") as stream:
        is_archive = _is_zip(stream) or re.search(r"(?i)\.(tgz|tar(\.\w+)?)$", path.name)
        return [name for name, _ in _members(stream)] if is_archive else []


def is_whole(path: Path) -> bool:
    """Whether an archive or a compressed file can be read to its end. Any other file is assumed to be whole."""
    file = InputFile(path)
    try:
        with _reporting_faults(path), path.open("rb") as raw:
            if _is_zip(raw):
                file.check_expansion(sum(entry.file_size for entry in zipfile.ZipFile(raw).infolist()))
                return zipfile.ZipFile(raw).testzip() is None
        return all(file.blocks()) and (file.suffix != ".tar" or bool(archive_members(path)))
    except DataError as error:  # other faults, such as a password, are left for the reader
        return not isinstance(error.__cause__, _DAMAGE)


def _members(stream: Any) -> Iterator[tuple[str, Callable[[], Any]]]:
    """Yield the name and the opener of each file in an archive, but for the hidden ones that macOS adds."""
    if _is_zip(stream):
        zipped = zipfile.ZipFile(stream)
        files = ((name, partial(zipped.open, name)) for name in zipped.namelist() if not name.endswith("/"))
    else:
        tarred: Any = tarfile.open(fileobj=stream)  # noqa: SIM115  # the caller closes the stream
        files = ((entry.name, partial(tarred.extractfile, entry)) for entry in tarred if entry.isfile())
    return (file for file in files if not PurePosixPath(file[0]).name.startswith("."))


def _is_zip(stream: Any) -> bool:
    return bool(stream.peek(4).startswith((b"PK\x03\x04", b"PK\x05\x06")))


@contextmanager
def _reporting_faults(file: object) -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:  # a zip's password, or a compression method that Python lacks
        raise DataError(f"Cannot open {file}: {excerpt(error, 200)}. Unpack it first.") from error
    except _DAMAGE as error:
        if isinstance(error, OSError) and error.strerror:
            raise DataError(f"Cannot read {file}: {error.strerror}.") from error
        raise DataError(f"{file} is damaged or cut short ({excerpt(error, 200)}). Get a fresh copy.") from error

"""A file's bytes, through any compression or archive around them. Nothing is ever unpacked to disk."""

from __future__ import annotations

import bz2
import gzip
import io
import lzma
import re
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import IO, Any

from oodnas.errors import DataError

COMPRESSED_SUFFIXES = (".gz", ".xz", ".bz2", ".zip")
MAX_NESTING = 3
MAX_EXPANSION = 500  # times the size on disk; text reaches about 10
FREE_EXPANSION = 32 * 2**20  # bytes that any file may expand to
MAX_DOCUMENT = 512 * 2**20  # bytes, for formats that are parsed whole
BLOCK = 2**20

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
        """The file's own name, less any compression suffixes."""
        name = PurePosixPath(self.member or self.path.name).name
        while name.lower().endswith(COMPRESSED_SUFFIXES):
            name = name.rpartition(".")[0]
        return name

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        with ExitStack() as stack:
            with _reporting_damage(self):
                stream: Any = stack.enter_context(self.path.open("rb"))
                if self.member:
                    stream = self._open_member(stream, stack)
                stream = self._decompress(stream, stack)
                limit = max(FREE_EXPANSION, MAX_EXPANSION * self.path.stat().st_size)
            yield io.BufferedReader(_GuardedStream(stream, self, limit), BLOCK)

    def read_whole(self) -> bytes:
        with self.open() as stream:
            content = stream.read(MAX_DOCUMENT + 1)
        if len(content) > MAX_DOCUMENT:
            raise DataError(f"{self} is over {MAX_DOCUMENT >> 20} MiB, the limit for its format. Save it as TSV.")
        return content

    def _open_member(self, stream: IO[bytes], stack: ExitStack) -> Any:
        wanted = PurePosixPath(str(self.member))  # equal with or without a leading ./
        if _is_zip(stream):
            archive = stack.enter_context(zipfile.ZipFile(stream))
            for name in archive.namelist():
                if PurePosixPath(name) == wanted:
                    return self._open_zipped(archive, name, stack)
        else:
            bundle = stack.enter_context(tarfile.open(fileobj=stream))  # noqa: SIM115
            for entry in bundle:
                if entry.isfile() and PurePosixPath(entry.name) == wanted:
                    return bundle.extractfile(entry)
        raise DataError(f"{self.path} holds no file named {self.member}. Check that it is the right archive.")

    def _open_zipped(self, archive: zipfile.ZipFile, name: str, stack: ExitStack) -> Any:
        try:
            return stack.enter_context(archive.open(name))
        except RuntimeError as error:  # a password, or a compression method that Python lacks
            raise DataError(f"Cannot open {self}: {error}. Unpack it first.") from error

    def _decompress(self, stream: Any, stack: ExitStack) -> Any:
        """Compression is recognised by its signature, whatever the file is called."""
        for _ in range(MAX_NESTING + 1):
            head = stream.peek(16)
            opener = next((opener for magic, opener in _DECOMPRESSORS.items() if re.match(magic, head)), None)
            if opener:
                stream = stack.enter_context(opener(stream))
            elif _is_zip(stream):
                archive = stack.enter_context(zipfile.ZipFile(stream))
                names = _content_names(archive)
                if len(names) != 1:
                    raise DataError(f"{self} holds {len(names)} files where one is expected. Unpack it first.")
                stream = self._open_zipped(archive, names[0], stack)
            else:
                return stream
        raise DataError(f"{self} is compressed more than {MAX_NESTING} times over. Unpack it first.")


class _GuardedStream(io.RawIOBase):
    """Reports damage by the file's name, and stops a decompression bomb."""

    def __init__(self, stream: IO[bytes], file: InputFile, limit: int) -> None:
        self._stream, self._file, self._left = stream, file, limit

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        with _reporting_damage(self._file):
            block = self._stream.read(min(len(buffer), BLOCK))
        self._left -= len(block)
        if self._left < 0:
            raise DataError(
                f"{self._file} expands to over {MAX_EXPANSION} times its size, which real text does not. "
                "If you trust it, unpack it first."
            )
        buffer[: len(block)] = block
        return len(block)


@contextmanager
def _reporting_damage(file: object) -> Iterator[None]:
    try:
        yield
    except _DAMAGE as error:
        if isinstance(error, OSError) and error.strerror:
            raise DataError(f"Cannot read {file}: {error.strerror}.") from error
        raise DataError(f"{file} is damaged or cut short ({error}). Get a fresh copy.") from error


def _is_zip(stream: Any) -> bool:
    return bool(stream.peek(4).startswith((b"PK\x03\x04", b"PK\x05\x06")))


def _content_names(archive: zipfile.ZipFile) -> list[str]:
    """Members other than folders and the hidden files that macOS adds."""
    return [name for name in archive.namelist() if not name.endswith("/") and not _is_hidden(name)]


def _is_hidden(name: str) -> bool:
    return PurePosixPath(name).name.startswith(".")


def archive_members(path: Path) -> list[str]:
    """The files inside a zip or tar archive; none if `path` is something else."""
    with _reporting_damage(path), path.open("rb") as stream:
        if _is_zip(stream):
            with zipfile.ZipFile(stream) as archive:
                return _content_names(archive)
        if not re.search(r"\.(tgz|tar(\.\w+)?)$", path.name.lower()):
            return []
        with tarfile.open(fileobj=stream) as bundle:
            return [entry.name for entry in bundle if entry.isfile() and not _is_hidden(entry.name)]

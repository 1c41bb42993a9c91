"""Reading a file's bytes through any compression or archive. Nothing is ever unpacked to disk."""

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

from oodnas.corpora.text import excerpt
from oodnas.errors import DataError

COMPRESSED_SUFFIXES = (".gz", ".xz", ".bz2", ".zip")
MAX_NESTING = 3
MAX_EXPANSION = 500  # times the size on disk; text reaches about 10
FREE_EXPANSION = 32 * 2**20  # bytes that any file may expand to
MAX_DOCUMENT = 512 * 2**20  # bytes, for formats that are parsed whole
MAX_DOCUMENT_EXPANSION = 100  # the lower limit for those formats, since parsing multiplies their size in memory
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
        """The file's name, without any compression suffixes."""
        name = PurePosixPath(self.member or self.path.name).name
        while name.lower().endswith(COMPRESSED_SUFFIXES):
            name = name.rpartition(".")[0]
        return name

    @property
    def suffix(self) -> str:
        return PurePosixPath(self.name).suffix.lower()

    @contextmanager
    def open(self, unzip: bool = True) -> Iterator[IO[bytes]]:
        """Open the decompressed content. `unzip=False` is for a format that is itself a zip."""
        with ExitStack() as stack:
            with _reporting_damage(self):
                stream: Any = stack.enter_context(self.path.open("rb"))
                if self.member:
                    stream = self._open_member(stream, stack)
                stream = self._decompress(stream, stack, unzip)
            yield io.BufferedReader(_GuardedStream(stream, self), BLOCK)

    def open_seekable(self) -> IO[bytes]:
        """Open a binary format that needs seeking. A compressed file is read into memory."""
        if self.member or self.name != self.path.name:
            return io.BytesIO(self.read_whole(unzip=not self.member and self.path.suffix.lower() == ".zip"))
        with _reporting_damage(self):
            return self.path.open("rb")

    def read_whole(self, unzip: bool = True) -> bytes:
        content = io.BytesIO()
        with self.open(unzip) as stream:
            while block := stream.read(BLOCK):
                self.check_document(content.tell() + content.write(block))
        return content.getvalue()

    def check_document(self, size: int) -> None:
        """Refuse content of `size` bytes, if that is too much for a format that is parsed whole."""
        self.check_expansion(size, MAX_DOCUMENT_EXPANSION)
        if size > MAX_DOCUMENT:
            raise DataError(f"{self} is over {MAX_DOCUMENT >> 20} MiB, the limit for its format. Save it as TSV.")

    def check_expansion(self, size: int, most: int = MAX_EXPANSION) -> None:
        """Refuse a decompression bomb. `size` is the number of bytes that it has expanded to so far."""
        if size > FREE_EXPANSION and size > most * self.path.stat().st_size:
            raise DataError(
                f"{self} expands to over {most} times its size, which real text does not. "
                "If you trust it, unpack it first, or save it as TSV."
            )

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

    def _decompress(self, stream: Any, stack: ExitStack, unzip: bool) -> Any:
        """Remove each layer of compression. It is recognised by its signature, whatever the file is called."""
        for _ in range(MAX_NESTING + 1):
            head = stream.peek(16)
            opener = next((opener for magic, opener in _DECOMPRESSORS.items() if re.match(magic, head)), None)
            if opener:
                stream = stack.enter_context(opener(stream))
            elif unzip and _is_zip(stream):
                archive = stack.enter_context(zipfile.ZipFile(stream))
                names = _content_names(archive)
                if len(names) != 1:
                    raise DataError(f"{self} holds {len(names)} files where one is expected. Unpack it first.")
                stream = self._open_zipped(archive, names[0], stack)
            else:
                return stream
        raise DataError(f"{self} is compressed more than {MAX_NESTING} times over. Unpack it first.")


def is_whole(path: Path) -> bool:
    """Whether an archive or a compressed file can be read to its end. Any other file is assumed to be whole."""
    file = InputFile(path)
    try:
        with _reporting_damage(path), path.open("rb") as raw:
            if _is_zip(raw):
                with zipfile.ZipFile(raw) as archive:
                    file.check_expansion(sum(entry.file_size for entry in archive.infolist()))
                    return archive.testzip() is None
        with file.open() as stream:
            while stream.read(BLOCK):
                pass
        return file.suffix != ".tar" or bool(archive_members(path))
    except (DataError, RuntimeError) as error:  # other faults, such as a password, are left for the reader
        return not isinstance(error.__cause__, _DAMAGE)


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


class _GuardedStream(io.RawIOBase):
    """Reports damage by the file's name, and stops a decompression bomb."""

    def __init__(self, stream: IO[bytes], file: InputFile) -> None:
        self._stream, self._file, self._size = stream, file, 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        with _reporting_damage(self._file):
            block = self._stream.read(min(len(buffer), BLOCK))
        self._size += len(block)
        self._file.check_expansion(self._size)
        buffer[: len(block)] = block
        return len(block)


@contextmanager
def _reporting_damage(file: object) -> Iterator[None]:
    try:
        yield
    except _DAMAGE as error:
        if isinstance(error, OSError) and error.strerror:
            raise DataError(f"Cannot read {file}: {error.strerror}.") from error
        raise DataError(f"{file} is damaged or cut short ({excerpt(error, 200)}). Get a fresh copy.") from error


def _is_zip(stream: Any) -> bool:
    return bool(stream.peek(4).startswith((b"PK\x03\x04", b"PK\x05\x06")))


def _content_names(archive: zipfile.ZipFile) -> list[str]:
    """Members other than folders and the hidden files that macOS adds."""
    return [name for name in archive.namelist() if not name.endswith("/") and not _is_hidden(name)]


def _is_hidden(name: str) -> bool:
    return PurePosixPath(name).name.startswith(".")

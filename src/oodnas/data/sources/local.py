"""The user's own files."""

from pathlib import Path

from oodnas.data.corpus import Corpus
from oodnas.data.formats.aligned import read_aligned
from oodnas.data.streams import COMPRESSED_SUFFIXES, InputFile, file_digest
from oodnas.errors import DataError


def local_corpus(name: str, src: str, tgt: str) -> Corpus:
    """`name` is a prefix P, with P.src and P.tgt beside it, each perhaps compressed."""
    files = [InputFile(_find_side(Path(name).expanduser(), language)) for language in (src, tgt)]
    return Corpus(name, lambda: read_aligned(*files), lambda: [file_digest(file.path) for file in files])


def _find_side(prefix: Path, language: str) -> Path:
    for suffix in ("", *COMPRESSED_SUFFIXES):
        if (path := Path(f"{prefix}.{language}{suffix}")).is_file():
            return path
    raise DataError(f"There is no {prefix}.{language}, plain or compressed. Check the path and the language codes.")

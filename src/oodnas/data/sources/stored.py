"""Corpora that are files: the user's own, downloaded ones, and those that must be fetched by hand."""

from collections.abc import Iterator
from dataclasses import replace
from fnmatch import fnmatch
from functools import cache
from pathlib import Path, PurePosixPath

from oodnas.data.corpus import Corpus
from oodnas.data.digests import file_digest
from oodnas.data.downloads import fetch
from oodnas.data.formats import read_both_sides, read_two_files, suffix_of
from oodnas.data.formats.fields import Wanted
from oodnas.data.languages import find_language
from oodnas.data.lines import read_lines
from oodnas.data.sources.local import Files, find_files
from oodnas.data.streams import InputFile, archive_members
from oodnas.data.text import Languages, Pair
from oodnas.errors import DataError
from oodnas.settings import Source
from oodnas.storage.files import cache_folder

_SIDE = "{lang}"


def manual_files(source: Source) -> list[Path]:
    return sorted(manual_folder().glob(str(source.path)))


def manual_folder() -> Path:
    return cache_folder() / "manual"


def stored_corpus(source: Source, languages: Languages, check_hashes: bool = True) -> Corpus:
    """Nothing is downloaded until the corpus is used, but a missing local file is reported at once."""
    wanted = Wanted(*languages, source.original_only, source.columns)

    @cache
    def parts() -> list[Files]:
        found = _locate(source, languages, check_hashes)
        return [tuple(replace(file, encoding=source.encoding) for file in files) for files in found]

    def pairs() -> Iterator[Pair]:
        for files in parts():
            yield from read_both_sides(files[0], wanted) if len(files) == 1 else read_two_files(*files)

    def identity() -> object:
        digests = {path: file_digest(path) for path in {file.path for files in parts() for file in files}}
        described = source.model_dump(exclude={"path", "url", "hash", "note", "manual"}, exclude_defaults=True)
        # A name counts only as far as it decides how the file is read.
        read_as = [(suffix_of(file), wanted.is_reversed_in(file.name)) for files in parts() for file in files]
        return [described, read_as, [(digests[file.path], file.member) for files in parts() for file in files]]

    def scores() -> Iterator[float]:
        return _read_scores(InputFile(parts()[0][0].path, source.scores))

    if not source.url:
        parts()
    label = (source.member or source.url or str(source.path)).replace(_SIDE, "*")
    return Corpus(label, pairs, identity, scores if source.scores else None, source.distinct)


def _locate(source: Source, languages: Languages, check_hashes: bool) -> list[Files]:
    if source.manual:
        return [(file,) for path in manual_files(source) for file in _members(path, source.member)]
    location = source.url or str(source.path)
    if _SIDE in location or _SIDE in (source.member or ""):
        return [tuple(_side(source, language, check_hashes) for language in languages)]
    path = _obtain(source, location, str(source.hash or "") if check_hashes else "")
    return [(file,) for file in _members(path, source.member)] if source.member else [find_files(str(path), languages)]


def _side(source: Source, language: str, check_hashes: bool) -> InputFile:
    def for_language(values: dict[str, str]) -> str | None:
        return values.get(find_language(language, values, source.url or source.path) or "")

    code = for_language(source.codes) or language
    known_hash = for_language(source.hash) if isinstance(source.hash, dict) else source.hash
    location = (source.url or str(source.path)).replace(_SIDE, code)
    path = _obtain(source, location, known_hash if check_hashes else None)
    return InputFile(path, source.member and source.member.replace(_SIDE, code))


def _obtain(source: Source, location: str, known_hash: str | None) -> Path:
    return fetch(location, known_hash or None) if source.url else Path(location).expanduser()


def _members(path: Path, pattern: str | None) -> list[InputFile]:
    if not pattern or not set("*?") & set(pattern):
        return [InputFile(path, pattern)]
    names = sorted(name for name in archive_members(path) if fnmatch(str(PurePosixPath(name)), pattern))
    if not names:
        raise DataError(f"{path} holds no file named {pattern}. Check that it is the right archive.")
    return [InputFile(path, name) for name in names]


def _read_scores(file: InputFile) -> Iterator[float]:
    for number, line in enumerate(read_lines(file), 1):
        try:
            yield float(line)
        except ValueError:
            raise DataError(f"{file}, line {number}, is not a score. Give one number for each pair.") from None

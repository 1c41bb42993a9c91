"""From a `Source` in the settings to a corpus: a user's own files, a download, or a built-in one."""

import re
from collections.abc import Iterator
from dataclasses import replace
from fnmatch import fnmatch
from functools import cache, partial
from pathlib import Path, PurePosixPath

from oodnas.config.settings import Source
from oodnas.corpora.built_in import demo_pairs, toy_pairs
from oodnas.corpora.corpus import Corpus
from oodnas.corpora.downloads import fetch
from oodnas.corpora.formats import read_both_sides, read_two_files
from oodnas.corpora.formats.fields import Kind, Wanted
from oodnas.corpora.formats.gettext import language_in_name
from oodnas.corpora.formats.lines import EncodingError, read_lines
from oodnas.corpora.formats.streams import InputFile, archive_members
from oodnas.corpora.languages import find_language
from oodnas.corpora.local import SIDE, Files, expand, fill_in, find_files
from oodnas.corpora.text import Languages, Pair
from oodnas.errors import DataError
from oodnas.progress import log
from oodnas.storage.files import cache_folder, file_digest

_READING = 4  # part of a corpus's identity: raise it whenever the same file would give other pairs


def open_source(
    source: Source, src: str, tgt: str, encoding: str | None = None, check_hashes: bool = True, kind: Kind = "corpus"
) -> Corpus:
    """Return the corpus that `source` describes. `encoding` is the default for local files."""
    if source.toy:
        toy = source.toy, source.pairs or 1000
        return Corpus(f"toy ({source.toy})", partial(toy_pairs, *toy), lambda: ["toy", *toy], is_generated=True)
    if source.wheels:
        label = ", ".join(wheel.requirement for wheel in source.wheels)
        return Corpus(label, partial(demo_pairs, source), partial(source.model_dump, exclude_defaults=True))
    if not (source.url or source.manual or source.encoding):
        source = source.model_copy(update={"encoding": encoding})
    return _stored_corpus(source if check_hashes else source.model_copy(update={"hash": None}), (src, tgt), kind)


def is_available(source: Source, quiet: bool = False) -> bool:
    """Return False, with a warning, for a manual download that has not been made."""
    if (is_missing := bool(source.manual and not _manual_files(source))) and not quiet:
        message = "Going on without a corpus that needs a manual download from %s. Save it as %s"
        log.warning(message, source.manual, cache_folder() / "manual" / str(source.path))
    return not is_missing


def _manual_files(source: Source) -> list[Path]:
    return sorted((cache_folder() / "manual").glob(str(source.path)))


def _stored_corpus(source: Source, languages: Languages, kind: Kind) -> Corpus:
    """Open a corpus of files. Downloads wait until it is read, but a missing local file is reported at once."""
    sides = (source.src_column, source.tgt_column) if source.src_column and source.tgt_column else ()
    wanted = Wanted(*languages, source.original_only, source.columns, sides, kind)

    @cache
    def parts() -> list[Files]:
        return [_with_encodings(files, source, languages) for files in _locate(source, languages)]

    def pairs() -> Iterator[Pair]:
        for files in parts():
            try:
                yield from read_two_files(*files, wanted) if len(files) == 2 else read_both_sides(files[0], wanted)
            except EncodingError as error:
                side = languages[str(files[0]) != error.origin] if len(files) == 2 else None
                raise EncodingError(error.problem, error.origin, _naming_an_encoding(source, side)) from None

    @cache
    def identity() -> object:
        files = [file for part in parts() for file in part]
        digests = {path: file_digest(path) for path in {file.path for file in files}}
        keys = source.model_dump(exclude={"path", "url", "hash", "note", "manual", "weight"}, exclude_defaults=True)
        # A file's name matters only where it changes how the file is read.
        read_as = [(file.suffix, wanted.is_reversed_in(file.name), language_in_name(file)) for file in files]
        return [_READING, languages, keys, read_as, [(digests[file.path], file.member) for file in files]]

    def scores() -> Iterator[float]:
        for number, line in enumerate(read_lines(file := InputFile(parts()[0][0].path, source.scores)), 1):
            try:
                yield float(line)
            except ValueError:
                raise DataError(f"{file}, line {number}, is not a score. Give one number for each pair.") from None

    if not source.url:
        parts()
    label = (source.member or source.locations[0]).replace(SIDE, "*")
    return Corpus(label, pairs, identity, scores if source.scores else None, source.distinct, wanted.notes)


def _with_encodings(files: Files, source: Source, languages: Languages) -> Files:
    if isinstance(source.encoding, dict) and len(files) == 1:
        raise DataError(f"{files[0]} holds both sides, so it has one encoding. Give one name, as in encoding:cp1252.")
    encodings = (_for_language(source.encoding, language, source) for language in languages)
    return tuple(replace(file, encoding=encoding) for file, encoding in zip(files, encodings, strict=False))


def _naming_an_encoding(source: Source, side: str | None) -> str:
    """Return advice on setting this file's encoding. `data.encoding` would garble the other files that are UTF-8."""
    encoding = f"encoding:{{{side}:cp1252}}" if side else "encoding:cp1252"
    if not source.path or source.member:
        return f"add {encoding.replace(':', ': ')} to this corpus's keys"
    path = source.path if re.fullmatch(r"[\w./-]+", source.path, re.ASCII) else f'"{source.path}"'
    return f"give this corpus as '{{path:{path},{encoding}}}'"


def _for_language(value: str | dict[str, str] | None, language: str, source: Source) -> str | None:
    """Return `language`'s value of a setting that is given either once or per language."""
    if isinstance(value, dict):
        return value.get(find_language(language, value, source.locations[0]) or "")
    return value


def _locate(source: Source, languages: Languages) -> list[Files]:
    if source.manual:
        return [(file,) for path in _manual_files(source) for file in _members(path, source.member)]
    if SIDE in source.locations[0] or SIDE in (source.member or ""):
        return [tuple(_side(source, language) for language in languages)]
    path = fetch(source.locations, str(source.hash or "")) if source.url else expand(source.locations[0])
    return [(file,) for file in _members(path, source.member)] if source.member else [find_files(str(path), languages)]


def _side(source: Source, language: str) -> InputFile:
    code = _for_language(source.codes, language, source) or language
    urls = [url.replace(SIDE, code) for url in source.locations]
    path = fetch(urls, _for_language(source.hash, language, source)) if source.url else fill_in(str(source.path), code)
    return InputFile(path, source.member and source.member.replace(SIDE, code))


def _members(path: Path, pattern: str | None) -> list[InputFile]:
    if not pattern or not set("*?") & set(pattern):
        return [InputFile(path, pattern)]
    names = sorted(name for name in archive_members(path) if fnmatch(str(PurePosixPath(name)), pattern))
    if not names:
        raise DataError(f"{path} holds no file named {pattern}. Check that it is the right archive.")
    return [InputFile(path, name) for name in names]

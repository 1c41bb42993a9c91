"""Finding the files that a corpus path refers to: one file with both sides, or one file per language."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path, PurePosixPath

from oodnas.corpora.formats import READERS, SGML_SUFFIXES
from oodnas.corpora.formats.lines import refuse_unsupported
from oodnas.corpora.formats.streams import InputFile, archive_members
from oodnas.corpora.languages import find_language, is_language, same_language
from oodnas.corpora.text import Languages, listing
from oodnas.errors import DataError

Files = tuple[InputFile, ...]  # one file with both sides, or the source file and the target file

SIDE = "{lang}"

# What follows a prefix: .en, .eng.txt or WMT's -src.en.sgm, and failing those, _en.txt or -en.txt
_AFTER_PREFIX = [
    re.compile(rf"(?:[-.](?:src|ref))?{separator}([\w@-]+?)(?:\.(?:txt|sgml?))?", re.IGNORECASE)
    for separator in (r"\.", r"(?:[-_]|(?<=[-_.]))")
]
_ROLE = re.compile(r"[-.](?:src|ref)(?=\.)")
_CODE = re.compile(r"(?<![^\W_])(?=([^\W\d_]+)((?:[-_](?:[A-Za-z]{4}|[A-Za-z]{2}|\d{3}))*(?:@[a-z]+)?)(?![^\W_]))")
_NOT_A_CORPUS = re.compile(r"_?(readme|licen[cs]e|about)\b", re.IGNORECASE)


def find_files(name: str, languages: Languages) -> Files:
    path = expand(name)
    file = InputFile(path)
    if not path.is_file():
        return _beside(path, languages) or _within(path, _files_in(path), languages)
    if file.suffix not in READERS:
        if files := _beside(path, languages):
            return files
        if not any(same_language(file.suffix[1:], code) for code in languages):
            refuse_unsupported(file, file.suffix)
    if file.suffix not in (".xlsx", ".xlsm") and (members := archive_members(path)):
        return _in_archive(path, members, languages)
    if _may_be_a_side(file) and not _has_columns(file):  # naming one side's file selects both files
        for files in _aligned(_files_in(path.parent), languages, only_with=file):
            return files
    if file.suffix in SGML_SUFFIXES:
        raise _not_found(path.with_name(_ROLE.sub("", file.name).rsplit(".", 2)[0]), languages)
    return (file,)


def fill_in(pattern: str, code: str) -> Path:
    """Fill in `pattern` for one language. The file name may spell the code differently, as `deu` for `de`."""
    path, (before, _, after) = expand(pattern.replace(SIDE, code)), expand(pattern).name.partition(SIDE)
    if path.exists() or SIDE not in expand(pattern).name:
        return path
    matches = (re.fullmatch(f"{re.escape(before)}(.+){re.escape(after)}", f.path.name) for f in _files_in(path.parent))
    spelled = find_language(code, [match[1] for match in matches if match], pattern)
    return path.with_name(f"{before}{spelled}{after}") if spelled else path


def expand(name: str) -> Path:
    return Path(os.path.expanduser(name))  # noqa: PTH111  # Path's own raises for an unknown user


def _files_in(folder: Path, prefix: str = "") -> list[InputFile]:
    """Return the files that start with `prefix`, sorted so that a plain file comes before its compressed copy."""
    paths = sorted(folder.iterdir()) if folder.is_dir() else []
    return [InputFile(path) for path in paths if path.name.startswith(prefix) and path.is_file()]


def _beside(prefix: Path, languages: Languages) -> Files:
    neighbours = _files_in(prefix.parent, prefix.name)
    for pattern in _AFTER_PREFIX:
        found = ((pattern.fullmatch(file.name, len(prefix.name)), file) for file in neighbours)
        if files := _pick(((side[1], file) for side, file in found if side), languages, prefix):
            return files
    if not prefix.exists():
        raise _not_found(prefix, languages)
    return ()


def _not_found(prefix: Path, languages: Languages) -> DataError:
    neighbours = _files_in(prefix.parent, prefix.name)
    for files in _aligned(neighbours, languages):
        refuse_unsupported(files[0], files[0].suffix)
    wanted = " and ".join(f"{prefix}.{language}" for language in languages)
    found = f" There is {listing([file.path.name for file in neighbours], 6)}." if neighbours else ""
    return DataError(
        f"{prefix} is no file, and there are not both of {wanted}, plain or compressed.{found} "
        "Check the path and the language codes."
    )


def _pick(coded: Iterable[tuple[str, InputFile]], languages: Languages, origin: object) -> Files:
    by_code: dict[str, InputFile] = {}
    for code, file in coded:
        by_code.setdefault(code, file)
    source, target = (find_language(language, by_code, origin) for language in languages)
    return (by_code[source], by_code[target]) if source and target and source != target else ()


def _aligned(files: list[InputFile], languages: Languages, only_with: InputFile | None = None) -> list[Files]:
    """Return the pairs of files whose names differ only in the language, as eng_Latn.dev and deu_Latn.dev do."""
    by_pattern = defaultdict(list)
    for file in filter(_may_be_a_side, files):
        for pattern, code in _patterns(file, languages):
            by_pattern[PurePosixPath(file.member or "").parent / pattern].append((code, file))
    groups = {key: group for key, group in by_pattern.items() if not only_with or only_with in dict(group).values()}
    found = (_pick(group, languages, pattern) for pattern, group in groups.items())
    return list(dict.fromkeys(filter(None, found)))


def _patterns(file: InputFile, languages: Languages) -> Iterator[tuple[str, str]]:
    """For each wanted language code in the file's name, yield the name with {lang} in its place, and the code."""
    name = _ROLE.sub("", file.name.removesuffix(".txt"))
    for match in _CODE.finditer(name):
        whole = match[1] + match[2]
        code = whole if is_language(whole) or whole in languages else match[1]
        if any(same_language(code, language) for language in languages):
            yield name[: match.start()] + SIDE + name[match.start() + len(code) :], code


def _may_be_a_side(file: InputFile) -> bool:
    return file.suffix == ".txt" or file.suffix not in READERS


def _has_columns(file: InputFile) -> bool:
    return file.suffix == ".txt" and bool(re.search(rb"\t|\|\0?\|\0?\|", file.head(4096)))


def _in_archive(archive: Path, members: list[str], languages: Languages) -> Files:
    if "[Content_Types].xml" in members:
        raise DataError(
            f"{archive} is an Office file under another name. If it is a workbook, give it the suffix .xlsx."
        )
    files = [InputFile(archive, member) for member in sorted(members)]
    if len(files) == 1:  # the format's suffix is on the member, or on the archive, as in corpus.tsv.zip
        return (files[0] if files[0].suffix in READERS else InputFile(archive),)
    return _within(archive, files, languages)


def _within(place: Path, files: list[InputFile], languages: Languages) -> Files:
    """Return the one corpus in a folder, or in an archive such as those of OPUS."""
    files = [file for file in files if not file.name.startswith(".") and not _NOT_A_CORPUS.match(file.name)]
    found = _aligned(files, languages) or [(file,) for file in files if not _may_be_a_side(file)]
    found = found or [(file,) for file in files if _has_columns(file)]
    if len(found) != 1:
        names = [file.member or file.name for file in ([corpus[0] for corpus in found] or files)]
        raise DataError(
            f"{place} holds {len(found)} corpora of {' and '.join(languages)} among {listing(names, 6) or 'no files'}. "
            f"Check the language codes, or {'' if place.is_dir() else 'unpack it and '}name the file you want."
        )
    return found[0]

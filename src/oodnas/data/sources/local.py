"""What a user's name for a corpus means: one file with both sides, or a file for each."""

import os
import re
from collections.abc import Iterable
from pathlib import Path, PurePosixPath

from oodnas.data.formats import READERS, SGML_SUFFIXES, suffix_of
from oodnas.data.languages import find_language, same_language
from oodnas.data.streams import InputFile, archive_members
from oodnas.data.text import Languages
from oodnas.errors import DataError

Files = tuple[InputFile, ...]  # one that holds both sides, or the source's and the target's

# What follows a prefix: .en, .eng.txt, or WMT's -src.en.sgm
_SIDE = re.compile(r"(?:[-.](?:src|ref))?\.([\w-]+?)(?:\.(?:txt|sgml?))?", re.IGNORECASE)
_SGML_SIDE = re.compile(r"(?:[-.](?:src|ref))?\.[\w-]+\.sgml?$", re.IGNORECASE)


def find_files(name: str, languages: Languages) -> Files:
    path = Path(os.path.expanduser(name))  # noqa: PTH111  # Path's own raises for an unknown user
    file = InputFile(path)
    if path.is_file() and suffix_of(file) in SGML_SUFFIXES:  # either of the two stands for both
        return _beside(path.with_name(_SGML_SIDE.sub("", file.name)), languages)
    if path.is_file() and (members := archive_members(path)):
        return _within(path, members, languages)
    if path.is_file() and (suffix_of(file) in READERS or not _sides(_neighbours(path), path.name, languages)):
        return (file,)
    return _beside(path, languages)


def _neighbours(prefix: Path) -> list[InputFile]:
    paths = prefix.parent.iterdir() if prefix.parent.is_dir() else ()
    return [InputFile(path) for path in sorted(paths) if path.name.startswith(prefix.name) and path.is_file()]


def _beside(prefix: Path, languages: Languages) -> Files:
    neighbours = _neighbours(prefix)
    if files := _sides(neighbours, prefix.name, languages):
        return files
    wanted = " and ".join(f"{prefix}.{language}" for language in languages)
    found = f" There is {', '.join(file.path.name for file in neighbours[:6])}." if neighbours else ""
    raise DataError(
        f"{prefix} is no file, and there are not both of {wanted}, plain or compressed.{found} "
        "Check the path and the language codes."
    )


def _sides(files: Iterable[InputFile], prefix: str, languages: Languages) -> Files:
    by_code: dict[str, InputFile] = {}
    for file in files:  # sorted, so a plain file comes before its compressed copy
        if file.name.startswith(prefix) and (side := _SIDE.fullmatch(file.name[len(prefix) :])):
            by_code.setdefault(side[1], file)
    source, target = (find_language(language, by_code, prefix) for language in languages)
    return (by_code[source], by_code[target]) if source and target and source != target else ()


def _within(archive: Path, members: list[str], languages: Languages) -> Files:
    """The one corpus in an archive, such as those of OPUS."""
    files = [InputFile(archive, member) for member in sorted(members)]
    if len(files) == 1:  # named either itself or by the archive, as in corpus.tsv.zip
        return (files[0] if suffix_of(files[0]) in READERS else InputFile(archive),)
    found: list[Files] = []
    for file in files:
        stem, _, code = re.sub(r"\.(txt|sgml?)$", "", file.name).rpartition(".")
        prefix = re.sub(r"[-.](src|ref)$", "", stem)
        if same_language(code, languages[0]):
            neighbours = [other for other in files if _folder(other) == _folder(file)]
            found += filter(None, [_sides(neighbours, prefix, languages)])
    found = found or [(file,) for file in files if suffix_of(file) in READERS.keys() - {".txt"}]
    if len(found) != 1:
        raise DataError(
            f"{archive} holds {len(found)} corpora of {' and '.join(languages)} among {', '.join(members[:6])}. "
            "Check the language codes, or unpack it and name the one you want."
        )
    return found[0]


def _folder(file: InputFile) -> PurePosixPath:
    return PurePosixPath(str(file.member)).parent

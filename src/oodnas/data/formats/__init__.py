"""Readers for the file formats that parallel text comes in. One joins them by an entry in `READERS`."""

from collections.abc import Callable, Iterator
from pathlib import PurePosixPath

from oodnas.data.formats.aligned import read_aligned
from oodnas.data.formats.fields import Wanted
from oodnas.data.formats.gettext import read_gettext
from oodnas.data.formats.json import read_json
from oodnas.data.formats.sgml import read_sgml
from oodnas.data.formats.table import read_table
from oodnas.data.formats.xml import read_xml
from oodnas.data.streams import InputFile
from oodnas.data.text import Pair
from oodnas.errors import DataError

READERS: dict[str, Callable[[InputFile, Wanted], Iterator[Pair]]] = {
    **dict.fromkeys((".tsv", ".tab", ".csv", ".txt"), read_table),
    **dict.fromkeys((".jsonl", ".ndjson", ".json"), read_json),
    **dict.fromkeys((".tmx", ".xml"), read_xml),
    **dict.fromkeys((".po", ".mo"), read_gettext),
}
SGML_SUFFIXES = (".sgm", ".sgml")


def suffix_of(file: InputFile) -> str:
    return PurePosixPath(file.name).suffix.lower()


def read_both_sides(file: InputFile, wanted: Wanted) -> Iterator[Pair]:
    reader = read_table if wanted.columns else READERS.get(suffix_of(file))
    if reader is None:
        raise DataError(
            f"{file} is not named as a file that holds both languages ({', '.join(READERS)}). Rename it, or, "
            f"for one file a language, give the prefix P of P.{wanted.src} and P.{wanted.tgt}."
        )
    return reader(file, wanted)


def read_two_files(source: InputFile, target: InputFile) -> Iterator[Pair]:
    return (read_sgml if suffix_of(source) in SGML_SUFFIXES else read_aligned)(source, target)

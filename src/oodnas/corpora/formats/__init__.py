"""Readers for the file formats of parallel text. Register a new one in `READERS`."""

from collections.abc import Callable, Iterator

from oodnas.corpora.formats.aligned import read_aligned, read_sgml
from oodnas.corpora.formats.fields import UNCONFIRMED, Wanted, split_language_pair
from oodnas.corpora.formats.gettext import read_gettext
from oodnas.corpora.formats.lines import MAX_LINE, refuse_unsupported
from oodnas.corpora.formats.records import read_json, read_parquet
from oodnas.corpora.formats.streams import InputFile
from oodnas.corpora.formats.table import read_delimited
from oodnas.corpora.formats.xlsx import read_xlsx
from oodnas.corpora.formats.xml import read_xml
from oodnas.corpora.text import Pair
from oodnas.errors import DataError

READERS: dict[str, Callable[[InputFile, Wanted], Iterator[Pair]]] = {
    **dict.fromkeys((".tsv", ".tab", ".csv", ".txt"), read_delimited),
    **dict.fromkeys((".jsonl", ".ndjson", ".json"), read_json),
    **dict.fromkeys((".tmx", ".xml", ".xliff", ".xlf", ".sdlxliff", ".mqxliff"), read_xml),
    **dict.fromkeys((".po", ".mo"), read_gettext),
    **dict.fromkeys((".xlsx", ".xlsm"), read_xlsx),
    ".parquet": read_parquet,
}
SGML_SUFFIXES = (".sgm", ".sgml")


def read_both_sides(file: InputFile, wanted: Wanted) -> Iterator[Pair]:
    reader = READERS.get(file.suffix)
    if reader is None:
        refuse_unsupported(file, file.suffix)
    is_table = wanted.sides or wanted.kind != "corpus" or split_language_pair(file.suffix[1:])  # as in a.en-de
    if (wanted.columns and reader is not read_xlsx) or (reader is None and is_table):
        reader = read_delimited
    if reader is None:
        raise DataError(
            f"{file} is not named as a file that holds both languages ({', '.join(READERS)}). If it is one of those, "
            f"rename it. For one file a language, give the prefix P of P.{wanted.src} and P.{wanted.tgt}."
        )
    return _usable(reader(file, wanted), file, wanted)


def read_two_files(source: InputFile, target: InputFile, wanted: Wanted) -> Iterator[Pair]:
    for file in (source, target):
        if not wanted.includes(file.suffix[1:]):
            refuse_unsupported(file, file.suffix)
            if READERS.get(file.suffix, read_delimited) is not read_delimited:
                raise DataError(
                    f"{file} is not plain text, and oodnas does not pair two {file.suffix} files. Give one file that "
                    "holds both languages, or two with one sentence a line."
                )
    wanted.notes.took(f"{wanted.src} from {source.name}, {wanted.tgt} from {target.name}")
    if source.suffix in SGML_SUFFIXES:
        return _usable(read_sgml(source, target), source, wanted)
    return read_aligned(source, target, wanted.notes)


def _usable(pairs: Iterator[Pair], file: InputFile, wanted: Wanted) -> Iterator[Pair]:
    """Apply the limit on a line's length, and leave out the pairs with an `UNCONFIRMED` side."""
    kept = unconfirmed = 0
    for number, pair in enumerate(pairs, 1):
        if len(pair[0]) > MAX_LINE or len(pair[1]) > MAX_LINE:
            raise DataError(f"{file}, pair {number}, is over {MAX_LINE:,} characters long. Split it into sentences.")
        if UNCONFIRMED in pair:
            unconfirmed += 1
        else:
            kept += all(pair)
            yield pair
    if unconfirmed:
        message = (
            f"{file}: translations left out because they are marked as drafts, for review or not to be translated: "
            f"{unconfirmed:,}. To use them, confirm them in the translation tool and save the file again."
        )
        if not kept:
            raise DataError(message)
        wanted.notes.warn(message)

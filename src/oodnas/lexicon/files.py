"""A model's `lexicon.tsv`.

A learned row has a source, a translation, its percentage, how often the source was seen, and a check word that follows
from the first two. Any other row is the user's, so adding a row or changing a translation is all that an edit takes.
"""

import zlib
from itertools import product
from pathlib import Path

from oodnas.data.formats.lines import read_lines
from oodnas.data.formats.lists import cell_text
from oodnas.data.formats.streams import InputFile
from oodnas.data.text import excerpt, tidy
from oodnas.errors import DataError
from oodnas.lexicon.table import Entry, Lexicon
from oodnas.storage.files import write_text
from oodnas.storage.migrations import upgrade_lexicon_path

FILE_NAME = "lexicon.tsv"

_CHECKS = ["".join(letters) for letters in product("bcdfghjklmnpqrstvwxz", repeat=3)]  # no spreadsheet changes these


def lexicon_path(folder: Path) -> Path:
    return upgrade_lexicon_path(folder / FILE_NAME)


def read_lexicon(folder: Path, required: bool = False) -> Lexicon | None:
    if not (path := lexicon_path(folder)).is_file():
        if required:
            raise DataError(f"{path} is missing. Restore it from a copy.")
        return None
    learned: dict[str, Entry] = {}
    fixed = {}
    for number, line in enumerate(read_lines(InputFile(path)), 1):
        match list(map(cell_text, line.split("\t"))):
            case [source, own, share, seen, check, *_] if check == _check(source, own):
                if not (share.isdecimal() and seen.isdecimal()):
                    raise DataError(f"{path}, line {number}: write the third and fourth columns as plain digits.")
                translations = (*learned.get(source, (0, ()))[1], (own, min(int(share), 100)))
                learned[source] = Entry(int(seen), tuple(sorted(translations, key=lambda one: -one[1])))
            case [source, own, *_] if source and own:
                fixed[source] = own
            case _ if tidy(line):
                raise DataError(f"{path}, line {number}: '{excerpt(line)}' must be words, a tab and their translation.")
    return Lexicon(learned, fixed)


def write_lexicon(folder: Path, lexicon: Lexicon) -> None:
    rows = [f"{source}\t{own}\n" for source, own in sorted(lexicon.fixed.items())]
    rows += [
        f"{source}\t{own}\t{share}\t{entry.seen}\t{_check(source, own)}\n"
        for source, entry in sorted(lexicon.learned.items())
        for own, share in entry.translations
    ]
    write_text(folder / FILE_NAME, "".join(rows))


def _check(source: str, translation: str) -> str:
    return _CHECKS[zlib.crc32(f"{tidy(source)}\t{tidy(translation)}".encode()) % len(_CHECKS)]

"""A model's `lexicon.tsv`.

A learned row has a source, a translation, its percentage, how often the source was seen, and a check word that follows
from the first two. Any other row is the user's, so adding a row or changing a translation is all that an edit takes.
"""

import zlib
from itertools import product
from operator import itemgetter
from pathlib import Path

from oodnas.corpora.formats.lines import read_lines
from oodnas.corpora.formats.lists import cell_text
from oodnas.corpora.formats.streams import InputFile
from oodnas.corpora.text import excerpt, tidy
from oodnas.data.lexicon.table import Entry, Lexicon
from oodnas.errors import DataError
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
        cells = line.split("\t")
        if not (is_learned := _is_learned(cells)):  # few rows need the slower cleaning
            is_learned = _is_learned(cells := list(map(cell_text, cells)))
        match cells:
            case [source, own, share, seen, *_] if is_learned:
                if not (share.isdecimal() and seen.isdecimal()):
                    raise DataError(f"{path}, line {number}: write the third and fourth columns as plain digits.")
                translations: tuple[tuple[str, int], ...] = ((own, min(int(share), 100)),)
                if earlier := learned.get(source):
                    translations = tuple(sorted(earlier.translations + translations, key=itemgetter(1), reverse=True))
                learned[source] = Entry(int(seen), translations)
            case [source, own, *_] if source and own:
                fixed[source] = own
            case _ if tidy(line):
                raise DataError(f"{path}, line {number}: '{excerpt(line)}' must be words, a tab and their translation.")
    return Lexicon(learned, fixed)


def write_lexicon(folder: Path, lexicon: Lexicon) -> None:
    rows = [f"{source}\t{own}\n" for source, own in sorted(lexicon.fixed.items())]
    rows += [
        f"{source}\t{own}\t{share}\t{entry.seen}\t{_check(tidy(source), tidy(own))}\n"
        for source, entry in sorted(lexicon.learned.items())
        for own, share in entry.translations
    ]
    write_text(folder / FILE_NAME, "".join(rows))


def _is_learned(cells: list[str]) -> bool:
    return len(cells) > 4 and cells[4] == _check(cells[0], cells[1])


def _check(source: str, translation: str) -> str:
    return _CHECKS[zlib.crc32(f"{source}\t{translation}".encode()) % len(_CHECKS)]

"""What a sample of a column holds: text, or numbers, identifiers, categories or language codes."""

import re
from collections.abc import Callable, Sequence

import regex

from oodnas.data.text import WORD_OR_CHARACTER

SAMPLE = 200  # rows
ATTRIBUTION = ("CC-BY", "CC0")  # how the third column of Tatoeba's export begins

_LETTER = regex.compile(r"\p{L}")
_IDENTIFIER = re.compile(r"(?=[!-~]+$).*?(\d|://|[a-z][_./][a-z])")  # doc_12, menu.open, or an address
_SENTENCE_END = regex.compile(r"\p{Sentence_Terminal}\W*$")
_SEEN = 200  # characters of a cell


def cells_of(rows: Sequence[Sequence[str]], place: int) -> list[str]:
    """Return the start of each cell of one column that is not empty."""
    return [cell[:_SEEN] for row in rows if place < len(row) and (cell := row[place].strip())]


def has_letters(cell: str) -> bool:
    return bool(_LETTER.search(cell))


def find_text(columns: Sequence[list[str]]) -> list[bool]:
    """Say of each column whether it may be text. An empty one may, and where none looks like text, all may."""
    worded = [_mostly(_is_words, cells) for cells in columns]
    if not any(worded):
        return [True] * len(columns)
    variety = max(len(set(cells)) for cells, words in zip(columns, worded, strict=True) if words)
    return [
        not cells or (words and not _is_category(cells, variety)) for cells, words in zip(columns, worded, strict=True)
    ]


def is_prose(cells: list[str]) -> bool:
    """Whether the cells are mostly phrases or sentences, rather than single words."""
    return _mostly(lambda cell: _count_words(cell) > 1 or bool(_SENTENCE_END.search(cell)), cells)


def _is_words(cell: str) -> bool:
    return has_letters(cell) and not _IDENTIFIER.match(cell) and not cell.startswith(ATTRIBUTION)


def _is_category(cells: list[str], variety: int) -> bool:
    """Whether a column repeats a few names, such as those of corpora, while another varies."""
    distinct = set(cells)
    if 3 * len(distinct) >= min(len(cells), variety):
        return False
    return len(distinct) == 1 or _mostly(lambda cell: _count_words(cell) < 4 and not _SENTENCE_END.search(cell), cells)


def _count_words(cell: str) -> int:
    return len(WORD_OR_CHARACTER.findall(cell)) if " " in cell or not cell.isascii() else 1


def _mostly(test: Callable[[str], bool], cells: list[str]) -> bool:
    return bool(cells) and 2 * sum(map(test, cells)) >= len(cells)

"""Classifying a column by its label and by a sample of its cells."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import regex

from oodnas.corpora.formats.fields import Wanted
from oodnas.corpora.languages import is_language, is_major_language, same_language
from oodnas.corpora.text import WORD_OR_CHARACTER

SOURCE, TARGET = "source", "target"

_ROLES = {
    **dict.fromkeys(("source", "src", "original"), SOURCE),
    **dict.fromkeys(("target", "tgt", "trg", "translation", "translated", "meaning", "reference", "ref", "pe"), TARGET),
}
_UNITS = {"text", "sentence", "segment", "string", "word", "phrase", "term", "headword"}
# Columns that may hold sentences, but never a side.
_ASIDES = {"comment", "note", "remark", "context", "description", "mt", "hyp", "hypothesis", "prediction"}
_MOST_WORDS = 6
_CODE = re.compile("[a-z]{2,3}")

SAMPLE = 200  # rows
ATTRIBUTION = ("CC-BY", "CC0")  # how the third column of Tatoeba's export begins

_LETTER = regex.compile(r"\p{L}")
_IDENTIFIER = re.compile(r"(?=[!-~]+$).*?(\d|://|[a-z][_./][a-z])")  # doc_12, menu.open, or an address
_SENTENCE_END = regex.compile(r"\p{Sentence_Terminal}\W*$")
_SEEN = 200  # characters of a cell


@dataclass(frozen=True)
class Label:
    text: str
    words: tuple[str, ...] = ()  # lower-cased and singular, without unit words such as "text"
    language: str | None = None  # set if the label is a language, with at most a role and a unit beside it
    mention: str | None = None  # a wanted language that the label names among other words
    role: str | None = None

    @property
    def is_aside(self) -> bool:
        return not _ASIDES.isdisjoint(self.words) and not self.language

    @classmethod
    def parse(cls, text: str, wanted: Wanted) -> Label:
        text = text.strip('" ')
        spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?i:(?<=source)|(?<=target))(?=[a-z]{4})", " ", text[:200])
        words = re.findall(r"[^\W_]+", spaced)
        if not words or len(words) > _MOST_WORDS or text.endswith((".", "!", "?")):
            return cls(text)
        kept = tuple(stem for stem in map(_stem, words) if stem not in _UNITS)
        rest = [word for word in words if _stem(word) not in _UNITS and _stem(word) not in _ROLES]
        if not rest:  # a column called just "text" is the source
            return cls(text, kept, role=_ROLES[kept[-1]] if kept else SOURCE)
        if not _ASIDES.isdisjoint(kept[1:]):
            return cls(text, kept)
        spellings = [text] if len(rest) == len(words) else ["-".join(rest), " ".join(rest)]
        spellings += rest[:1] if all(same_language(rest[0], word) for word in rest) else []
        if language := next((name for name in spellings if wanted.includes(name) or is_major_language(name)), None):
            return cls(text, kept, language)
        # In a sentence, a code such as "de" or "it" may be an ordinary word.
        names = [word for word in rest if len(word) > 3 or word.isupper() or " " not in text or f"({word})" in text]
        mentions = [code for code in wanted.languages if any(same_language(code, name) for name in names)]
        return cls(text, kept, mention=mentions[0] if len(mentions) == 1 else None)


def names_both_sides(labels: Sequence[Label], wanted: Wanted) -> bool:
    """Whether a row is a header, because its cells name the languages or the roles. No sentence pair does that."""
    ours = [label.language for label in labels if label.language and wanted.includes(label.language)]
    roles = {label.role for label in labels if label.role}
    both = any(same_language(a, wanted.src) and same_language(b, wanted.tgt) and a != b for a in ours for b in ours)
    # "Text, Texte" is a sentence pair, not a header, and so is "English, Englisch".
    return both or len(roles) == 2 or bool(ours and roles)


def mentions_both_sides(labels: Sequence[Label], wanted: Wanted) -> bool:
    """Whether different cells name the two languages. In a sentence pair, both cells would name the same one."""
    named = [name for label in labels if (name := label.language or label.mention)]
    return not same_language(*wanted.languages) and all(
        any(same_language(code, name) for name in named) for code in wanted.languages
    )


def names_other_languages(labels: Sequence[Label], wanted: Wanted) -> bool:
    """Whether a row is a header such as `en, fr`. `English, Englisch` and `No, Non` are text."""
    names = [label.language or label.text for label in labels]
    if len(names) < 2 or not all(map(is_language, names)) or same_language(names[0], names[1]):
        return False
    # Short words such as `sun` and `sol` are the codes of small languages too.
    are_plain = all(is_major_language(name) and (len(name) > 3 or _CODE.fullmatch(name)) for name in names)
    return are_plain or any(map(wanted.includes, names))


def cells_of(rows: Sequence[Sequence[str]], place: int) -> list[str]:
    """Return the start of each non-empty cell of one column."""
    return [cell[:_SEEN] for row in rows if place < len(row) and (cell := row[place].strip())]


def has_letters(cell: str) -> bool:
    return bool(_LETTER.search(cell))


def find_text(columns: Sequence[list[str]]) -> list[bool]:
    """Return whether each column may be text. Empty columns may, and so may all if none looks like text."""
    worded = [_mostly(_is_words, cells) for cells in columns]
    if not any(worded):
        return [True] * len(columns)
    variety = max(len(set(cells)) for cells, words in zip(columns, worded, strict=True) if words)
    return [
        not cells or (words and not _is_category(cells, variety)) for cells, words in zip(columns, worded, strict=True)
    ]


def _stem(word: str) -> str:
    word = word.casefold()
    return word.removesuffix("s") if len(word) > 4 and word != "hypothesis" else word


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

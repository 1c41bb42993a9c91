"""Choosing the two sides among labelled columns. Where the labels leave a doubt, the user is asked."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import regex

from oodnas.corpora.formats.fields import Fields, Wanted, split_language_pair
from oodnas.corpora.formats.streams import InputFile
from oodnas.corpora.languages import find_language, is_language, is_major_language, same_language, same_variety
from oodnas.corpora.text import WORD_OR_CHARACTER, excerpt, listing
from oodnas.errors import DataError

Rows = Sequence[Sequence[str]]

SAMPLE = 200  # rows
MAX_COLUMNS = 1000
SOURCE, TARGET = "source", "target"
SELF_DESCRIBED = ("source_language", "target_language", SOURCE, TARGET)  # labels that leave no doubt
ATTRIBUTION = ("CC-BY", "CC0")  # how the third column of Tatoeba's export begins

_ROLES = {
    **dict.fromkeys(("source", "src", "original"), SOURCE),
    **dict.fromkeys(("target", "tgt", "trg", "translation", "translated", "meaning", "reference", "ref", "pe"), TARGET),
}
_STATES_LANGUAGE_OF = {
    **dict.fromkeys(("source", "src", "srclang", "from", "sl"), SOURCE),
    **dict.fromkeys(("target", "tgt", "trg", "tgtlang", "trglang", "translation", "to", "tl"), TARGET),
}
_UNITS = {"text", "sentence", "segment", "string", "word", "phrase", "term", "headword"}
_ASIDES = {"comment", "note", "remark", "context", "description", "mt", "hyp", "hypothesis", "prediction"}
# Labels that can mean a language or a side, but also row numbers, times or provenance.
_TWO_MEANINGS = {"id", "no", "nr", "sr", "sl", "sn", "ts", "source", "src", "ref", "reference"}
_MOST_WORDS = 6  # in a label
_FEW_VALUES = 8  # the most distinct values in a column of metadata

_IDENTIFIER = re.compile(r"(?=[!-~]+$).*?(\d|://|[a-z][_./][a-z])")  # doc_12, menu.open, or an address
_SENTENCE_END = regex.compile(r"\p{Sentence_Terminal}\W*$")


class Column(NamedTuple):
    label: str
    words: tuple[str, ...] = ()  # of the label: lower-cased and singular, without unit words such as "text"
    role: str | None = None
    language: str | None = None
    is_mention: bool = False  # whether the label has more words than the language, as `German reviewer` has
    place: int = 0
    cells: Sequence[str] = ()  # a sample

    @property
    def has_two_meanings(self) -> bool:
        return self.label.casefold() in _TWO_MEANINGS


class _Unclear(Exception):
    """The two sides cannot be identified. The message says why."""


def parse_label(label: str, wanted: Wanted) -> Column:
    label = label.strip('" ')
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?i:(?<=source)|(?<=target))(?=[a-z]{4})", " ", label[:200])
    words = re.findall(r"[^\W_]+", spaced)
    if not words or len(words) > _MOST_WORDS or label.endswith((".", "!", "?")):
        return Column(label)
    stems = [re.sub(r"(?<=....)(?<!si)s$", "", word.casefold()) for word in words]  # `hypothesis` is no plural
    column = Column(label, tuple(stem for stem in stems if stem not in _UNITS))
    rest = [word for word, stem in zip(words, stems, strict=True) if stem not in _UNITS and stem not in _ROLES]
    if not rest:  # a column called just "text" is the source
        return column._replace(role=_ROLES[column.words[-1]] if column.words else SOURCE)
    if not _ASIDES.isdisjoint(column.words[1:]):
        return column
    spellings = [label] if len(rest) == len(words) else ["-".join(rest), " ".join(rest)]
    spellings += rest[:1] if all(same_language(rest[0], word) for word in rest) else []
    if language := next((name for name in spellings if wanted.includes(name) or is_major_language(name)), None):
        return column._replace(language=language)
    # In a sentence, a code such as "de" or "it" may be an ordinary word.
    names = [word for word in rest if len(word) > 3 or word.isupper() or " " not in label or f"({word})" in label]
    mentions = [code for code in wanted.languages if any(same_language(code, name) for name in names)]
    return column._replace(language=mentions[0], is_mention=True) if len(mentions) == 1 else column


def cells_of(rows: Rows, place: int) -> list[str]:
    """Return the start of each non-empty cell of one column."""
    return [cell[:200] for row in rows if place < len(row) and (cell := row[place].strip())]


def has_letters(cell: str) -> bool:
    return any(map(str.isalpha, cell))


def find_text(columns: Rows, wanted: Wanted) -> list[bool]:
    """Return whether each column may be text, and not numbers, keys or a few names that repeat."""
    if wanted.kind != "corpus":  # a list may be short, and all its terms may look like keys, as CO2 does
        return [not cells or any(map(has_letters, cells)) for cells in columns]
    variety = [len(set(cells)) * (2 * sum(map(_is_words, cells)) >= len(cells)) for cells in columns]

    def is_text(cells: Sequence[str], distinct: int) -> bool:
        are_names = distinct == 1 or 2 * sum(map(_is_name, cells)) >= len(cells)
        return distinct > 0 and not (are_names and 3 * distinct < min(len(cells), max(variety)))

    return [not (cells and any(variety)) or is_text(cells, n) for cells, n in zip(columns, variety, strict=True)]


def _is_words(cell: str) -> bool:
    return has_letters(cell) and not _IDENTIFIER.match(cell) and not cell.startswith(ATTRIBUTION)


def _is_name(cell: str) -> bool:
    is_short = (" " not in cell and cell.isascii()) or len(WORD_OR_CHARACTER.findall(cell)) < 4
    return is_short and not _SENTENCE_END.search(cell)


def choose_fields(labels: Sequence[str], rows: Rows, wanted: Wanted, file: InputFile, subject: str = "") -> Fields:
    """Find the sides from the labels and a sample of rows. An error lists the labels after the words `subject`."""
    if len(labels) > MAX_COLUMNS:
        raise DataError(f"{file} has {len(labels):,} columns, and the limit is {MAX_COLUMNS:,}. Keep those you need.")
    if tuple(labels) == SELF_DESCRIBED and not wanted.sides:
        return Fields(2, 3, 0, 1)
    columns = [parse_label(label, wanted)._replace(place=n, cells=cells_of(rows, n)) for n, label in enumerate(labels)]
    try:
        return _as_named(columns, wanted) if wanted.sides else _as_labelled(columns, wanted, file)
    except (_Unclear, DataError) as reason:
        found = f"{subject or f'{file} has'} {listing(labels)}" if any(labels) else f"{file} has no labels"
        problem = f"{found}, where {wanted.src} and {wanted.tgt} were asked for, and {reason}"
        raise refusal(problem.removesuffix("."), labels, rows, wanted) from None


def refusal(problem: str, labels: Sequence[str], rows: Rows, wanted: Wanted) -> DataError:
    """Build the error that shows the columns, and how to name the right ones."""
    examples = ([*cells_of(rows, place), ""][0] for place in range(min(len(labels), 8)))
    shown = [f"  {n + 1}  {excerpt(labels[n], 24):24}  {excerpt(cell, 44)}".rstrip() for n, cell in enumerate(examples)]
    cure = f"Check the language codes, or label the columns {wanted.src} and {wanted.tgt} in a header."
    if wanted.kind != "glossary":
        cure += (
            " Or name them by label or number: {path:FILE,src_column:A,tgt_column:B} in a run, or --src-column A "
            "--tgt-column B."
        )
    return DataError("\n".join([f"{problem}.", *shown, cure]))


def _as_named(columns: list[Column], wanted: Wanted) -> Fields:
    source, target = (_named(name, columns) for name in wanted.sides)
    if source == target:
        raise _Unclear("one column is named for both sides")
    # Where rows go both ways, as in a chat, no column holds one language throughout.
    first, second = sorted((source, target), key=lambda column: (column.role == TARGET, column.place))
    stated = None if source.language else _with_direction(first, second, columns, wanted)
    if stated and (first.role or any(len(set(columns[place].cells)) > 1 for place in stated.direction)):
        return stated
    return Fields(source.place, target.place)


def _named(name: str, columns: list[Column]) -> Column:
    found = [column for column in columns if column.label == name]
    found = found or [column for column in columns if column.label.casefold() == name.casefold()]
    if not (found := found or [column for column in columns if str(column.place + 1) == name]):
        raise _Unclear(f"there is no column '{excerpt(name)}'")
    return _only(found)


def _as_labelled(columns: list[Column], wanted: Wanted, file: InputFile) -> Fields:
    """Take each side by its language, or else by its role."""
    text = [
        column
        for column, is_text in zip(columns, find_text([column.cells for column in columns], wanted), strict=True)
        if is_text and not _holds_languages(column, wanted)
        if _ASIDES.isdisjoint(column.words) or (column.language and not column.is_mention)  # `mt` is Maltese too
    ]
    sources, targets = ([column for column in text if column.role == role] for role in (SOURCE, TARGET))
    targets = [column for column in targets if "pe" in column.words] or targets  # WMT22 chat's reference
    source, target = (_in_language(code, text) for code in wanted.languages)
    if source and target and source != target:
        if any(side.is_mention or side.has_two_meanings for side in (source, target)):
            _require_no_rival([source, target], text)
        return Fields(source.place, target.place)
    if known := source or target:
        _require_no_rival([known, other := _only(targets if source else targets + sources)], text)
        stating = _stating_languages([known, other], columns, wanted)
        is_known = [[same_language(cell, str(known.language)) for cell in column.cells] for column in stating]
        stating = [column for column, rows in zip(stating, is_known, strict=True) if not all(rows)]
        if stating[1:] or any(any(rows) and not all(rows) for rows in is_known):
            raise _Unclear(f"{_names(stating)} does not say which side is in that language")
        place = stating[0].place if stating else None
        return Fields(known.place, other.place, None, place) if source else Fields(other.place, known.place, place)
    source, target = _only(sources), _only(targets)
    if stated := _with_direction(source, target, columns, wanted):
        return stated
    if {"target", "tgt", "trg", "pe"}.isdisjoint(target.words):
        _require_no_rival([source, target], text)
    for column in columns:  # such as `task`, with "German to English"
        is_metadata = column not in (source, target) and len(set(column.cells)) <= _FEW_VALUES
        if is_metadata and any(wanted.is_reversed_in(f".{cell}") for cell in column.cells):
            raise _Unclear(f"{_names([column])} says that rows may go from {wanted.tgt} to {wanted.src}")
    return wanted.in_named_order(source.place, target.place, file)


def _in_language(code: str, columns: list[Column]) -> Column | None:
    named = [column for column in columns if column.language and same_language(column.language, code)]
    named = [column for column in named if not column.is_mention] or named
    named = [column for column in named if not column.has_two_meanings] or named
    name = find_language(code, [str(column.language) for column in named], "it")
    return _only([column for column in named if same_variety(str(column.language), name)]) if name else None


def _require_no_rival(sides: list[Column], columns: list[Column]) -> None:
    """Beside a vague label, any other column of text is a rival. Otherwise only one that is labelled as a side is."""
    is_vague = any(side.is_mention or (side.has_two_meanings and side.role != SOURCE) for side in sides)
    names_both = all(side.language for side in sides)
    others = [column for column in columns if column not in sides and column.cells]
    rivals = [column for column in others if column.language or column.role == TARGET]
    if rivals := rivals or [column for column in others if is_vague and not (column.has_two_meanings and names_both)]:
        raise _Unclear(f"{_names(rivals)} could be a side as well as {_names(sides)}")


def _with_direction(source: Column, target: Column, columns: list[Column], wanted: Wanted) -> Fields | None:
    """Return the fields, if other columns state each row's direction."""
    stating = _stating_languages([source, target], columns, wanted)
    places = {
        next(filter(None, map(_STATES_LANGUAGE_OF.get, column.words)), None): column.place for column in stating[::-1]
    }
    if SOURCE in places or TARGET in places:
        return Fields(source.place, target.place, places.get(SOURCE), places.get(TARGET))
    for column in columns:
        if column not in (source, target) and _holds_directions(column, wanted):
            return Fields(source.place, target.place, column.place, column.place)
    if stating and not wanted.sides:
        raise _Unclear(f"{_names(stating)} does not say which side is in that language")
    return None


def _stating_languages(sides: list[Column], columns: list[Column], wanted: Wanted) -> list[Column]:
    """`orig_lang` is not among them: it names the language that a text was first written in."""
    others = (column for column in columns if column not in sides and not column.label.casefold().startswith("orig"))
    return [column for column in others if _holds_languages(column, wanted)]


def _holds_languages(column: Column, wanted: Wanted) -> bool:
    """Whether the cells are language codes. Under a wanted language's label, they count as text to translate."""
    if {"lang", "language", "srclang", "tgtlang"} & set(column.words):
        return any(map(is_language, column.cells))
    is_a_side = column.language and not column.is_mention and wanted.includes(column.language)
    return not is_a_side and all(map(is_language, column.cells)) and any(map(wanted.includes, column.cells))


def _holds_directions(column: Column, wanted: Wanted) -> bool:
    if "".join(column.words) in ("lp", "langpair", "languagepair"):
        return bool(column.cells)
    pairs = [pair for cell in column.cells if (pair := split_language_pair(cell))]
    return 2 * len(pairs) > len(column.cells) and any(wanted.includes(code) for pair in pairs for code in pair)


def _only(candidates: list[Column]) -> Column:
    if not candidates:
        raise _Unclear("no two columns of text are labelled as those")
    if len(candidates) > 1:
        raise _Unclear(f"it has {_names(candidates)}, which could each be the same side")
    return candidates[0]


def _names(columns: list[Column]) -> str:
    return " and ".join(excerpt(column.label, 30) or "a column with no label" for column in columns[:3])

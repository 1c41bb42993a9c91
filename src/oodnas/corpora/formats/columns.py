"""Choosing the two sides among labelled columns, for tables and for records alike.

A column is taken only if its label is unambiguous and its content is text. Anything else is refused.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from oodnas.corpora.formats.fields import Fields, Wanted, split_language_pair
from oodnas.corpora.formats.labels import SOURCE, TARGET, Label, cells_of, find_text, has_letters
from oodnas.corpora.formats.streams import InputFile
from oodnas.corpora.languages import find_language, is_language, same_language, same_variety
from oodnas.corpora.text import excerpt, listing
from oodnas.errors import DataError

MAX_COLUMNS = 1000
_FEW_VALUES = 8  # the most distinct values in a metadata column

# Labels that can mean a language or a side, but also row numbers, times or provenance.
_TWO_MEANINGS = {"id", "no", "nr", "sr", "sl", "sn", "ts", "source", "src", "ref", "reference"}
_PLAIN_TARGETS = {"target", "tgt", "trg", "pe"}  # these surely mean the target text
_PAIR_LABELS = {"lp", "langpair", "languagepair"}
_STATES_LANGUAGE_OF = {
    **dict.fromkeys(("source", "src", "srclang", "from", "sl"), SOURCE),
    **dict.fromkeys(("target", "tgt", "trg", "tgtlang", "trglang", "translation", "to", "tl"), TARGET),
}


@dataclass(frozen=True)
class Column:
    place: int
    label: Label
    cells: list[str]  # a sample
    is_text: bool

    @property
    def has_two_meanings(self) -> bool:
        return self.label.text.casefold() in _TWO_MEANINGS


class _Unclear(Exception):
    """The two sides cannot be identified. The message says why."""


def choose_fields(
    labels: Sequence[str], rows: Sequence[Sequence[str]], wanted: Wanted, file: InputFile, subject: str | None = None
) -> Fields:
    """Find the sides from the labels and a sample of rows. An error lists the labels after the words `subject`."""
    if len(labels) > MAX_COLUMNS:
        raise DataError(f"{file} has {len(labels):,} columns, and the limit is {MAX_COLUMNS:,}. Keep those you need.")
    columns = _describe(labels, rows, wanted)
    try:
        if wanted.sides:
            return _as_named(columns, wanted)
        text = [column for column in columns if column.is_text]
        source, target = (_in_language(code, text) for code in wanted.languages)
        if source and target and source != target:
            if _is_vague(source) or _is_vague(target):
                _require_no_rival([source, target], text)
            return Fields(source.place, target.place)
        if known := source or target:
            other = _only(_with_role(TARGET, text) + (_with_role(SOURCE, text) if target else []))
            _require_no_rival([known, other], text)
            language = _stating_language(wanted.src if source else wanted.tgt, [known, other], columns, wanted)
            return (
                Fields(known.place, other.place, None, language)
                if source
                else Fields(other.place, known.place, language)
            )
        source, target = _only(_with_role(SOURCE, text)), _only(_with_role(TARGET, text))
        if stated := _with_direction(source, target, columns, wanted):
            return stated
        if _PLAIN_TARGETS.isdisjoint(target.label.words):
            _require_no_rival([source, target], text)
        _require_no_reversal([column for column in columns if column not in (source, target)], wanted)
        return wanted.in_named_order(source.place, target.place, file)
    except _Unclear as reason:
        found = f"{subject or f'{file} has'} {listing(labels)}" if any(labels) else f"{file} has no labels"
        problem = f"{found}, where {wanted.src} and {wanted.tgt} were asked for"
        raise refusal(f"{problem}, and {reason}", labels, rows, wanted) from None


def refusal(problem: str, labels: Sequence[str], rows: Sequence[Sequence[str]], wanted: Wanted) -> DataError:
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


def _describe(texts: Sequence[str], rows: Sequence[Sequence[str]], wanted: Wanted) -> list[Column]:
    labels = [Label.parse(text, wanted) for text in texts]
    samples = [cells_of(rows, place) for place in range(len(labels))]
    # A list may be short, and all its terms may look like identifiers, as CO2 does.
    are_text = find_text(samples) if wanted.kind == "corpus" else [not c or any(map(has_letters, c)) for c in samples]
    columns = [
        Column(place, label, cells, is_text and not label.is_aside)
        for place, (label, cells, is_text) in enumerate(zip(labels, samples, are_text, strict=True))
    ]
    return [replace(column, is_text=False) if _holds_languages(column, wanted) else column for column in columns]


def _is_vague(column: Column) -> bool:
    """Whether the label may mean something other than a side, as `id` and `German reviewer` may."""
    return column.has_two_meanings or bool(column.label.mention)


def _holds_languages(column: Column, wanted: Wanted) -> bool:
    """Whether the cells are language codes. Under a wanted language's label, they count as text to translate."""
    if not column.cells or (column.label.language and wanted.includes(column.label.language)):
        return False
    if {"lang", "language", "srclang", "tgtlang"} & set(column.label.words):
        return any(map(is_language, column.cells))
    return all(map(is_language, column.cells)) and any(map(wanted.includes, column.cells))


def _holds_directions(column: Column, wanted: Wanted) -> bool:
    if "".join(column.label.words) in _PAIR_LABELS:
        return bool(column.cells)
    pairs = [pair for cell in column.cells if (pair := split_language_pair(cell))]
    return 2 * len(pairs) > len(column.cells) and any(wanted.includes(code) for pair in pairs for code in pair)


def _in_language(code: str, columns: list[Column]) -> Column | None:
    named = [column for column in columns if column.label.language and same_language(column.label.language, code)]
    named = [column for column in named if not column.has_two_meanings] or named
    names = [str(column.label.language) for column in named]
    try:
        name = find_language(code, names, "it")
    except DataError as error:
        raise _Unclear(str(error).removesuffix(".")) from None
    if name:
        return _only([column for column in named if same_variety(str(column.label.language), name)])
    mentioning = [column for column in columns if column.label.mention == code]
    return _only(mentioning) if mentioning else None


def _with_role(role: str, columns: list[Column]) -> list[Column]:
    found = [column for column in columns if column.label.role == role]
    # WMT22 chat keeps its reference in pe_segment, beside a machine translation.
    return [column for column in found if "pe" in column.label.words] or found


def _only(candidates: list[Column]) -> Column:
    if not candidates:
        raise _Unclear("no two columns of text are labelled as those")
    if len(candidates) > 1:
        raise _Unclear(f"it has {_names(candidates)}, which could each be the same side")
    return candidates[0]


def _require_no_rival(chosen: list[Column], columns: list[Column]) -> None:
    """Beside a vague label, any other column of text is a rival. Otherwise only one that is labelled as a side is."""
    is_vague = any(_is_vague(column) and column.label.role != SOURCE for column in chosen)
    names_both = all(column.label.language or column.label.mention for column in chosen)
    others = [column for column in columns if column not in chosen and column.cells]
    rivals = [c for c in others if c.label.language or c.label.mention or c.label.role == TARGET]
    if rivals := rivals or [c for c in others if is_vague and not (c.has_two_meanings and names_both)]:
        raise _Unclear(f"{_names(rivals)} could be a side as well as {_names(chosen)}")


def _require_no_reversal(others: list[Column], wanted: Wanted) -> None:
    """Refuse a table in which a column such as `task` says "German to English": no rule could follow that safely."""
    for column in others:
        if len(distinct := set(column.cells)) <= _FEW_VALUES and any(
            wanted.is_reversed_in(f".{cell}") for cell in distinct
        ):
            raise _Unclear(f"{_names([column])} says that rows may go from {wanted.tgt} to {wanted.src}")


def _stating_language(known: str, sides: list[Column], columns: list[Column], wanted: Wanted) -> int | None:
    """Return the index of a column that gives each row's other language, when a label gives the `known` one."""
    stating = [
        column
        for column in columns
        if column not in sides
        and _holds_languages(column, wanted)
        and not column.label.text.casefold().startswith("orig")
        if not all(same_language(cell, known) for cell in column.cells)
    ]
    if stating[1:] or any(same_language(cell, known) for column in stating for cell in column.cells):
        raise _Unclear(f"{_names(stating)} does not say which side is in that language")
    return stating[0].place if stating else None


def _names(columns: list[Column]) -> str:
    return " and ".join(excerpt(column.label.text, 30) or "a column with no label" for column in columns[:3])


def _with_direction(source: Column, target: Column, columns: list[Column], wanted: Wanted) -> Fields | None:
    """Return the fields, if other columns state each row's direction."""
    others = [column for column in columns if column not in (source, target)]
    places: dict[str | None, Column] = {}
    for column in others:
        if _holds_languages(column, wanted) and not column.label.text.casefold().startswith("orig"):
            side = next((_STATES_LANGUAGE_OF[w] for w in column.label.words if w in _STATES_LANGUAGE_OF), None)
            places.setdefault(side, column)
    if SOURCE in places or TARGET in places:
        languages = (places[side].place if side in places else None for side in (SOURCE, TARGET))
        return Fields(source.place, target.place, *languages)
    if pairs := [column for column in others if _holds_directions(column, wanted)]:
        return Fields(source.place, target.place, language_pair=pairs[0].place)
    if places and not wanted.sides:
        raise _Unclear(f"{_names([places[None]])} does not say which side is in that language")
    return None


def _as_named(columns: list[Column], wanted: Wanted) -> Fields:
    source, target = (_named(name, columns) for name in wanted.sides)
    if source == target:
        raise _Unclear("one column is named for both sides")
    # Where rows go both ways, as in a chat, no column holds one language throughout.
    first, second = sorted((source, target), key=lambda column: (column.label.role == TARGET, column.place))
    stated = None if source.label.language else _with_direction(first, second, columns, wanted)
    if stated and (first.label.role or any(len(set(columns[place].cells)) > 1 for place in stated.direction)):
        return stated
    return Fields(source.place, target.place)


def _named(name: str, columns: list[Column]) -> Column:
    found = [column for column in columns if column.label.text == name]
    found = found or [column for column in columns if column.label.text.casefold() == name.casefold()]
    if not (found := found or [column for column in columns if str(column.place + 1) == name]):
        raise _Unclear(f"there is no column '{excerpt(name)}'")
    return _only(found)

"""What a reader is asked for, and where the two sides are in a row of fields."""

import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import pairwise
from typing import Literal

from oodnas.corpora.formats.streams import InputFile
from oodnas.corpora.languages import is_language, same_language
from oodnas.corpora.text import Languages, Pair, listing
from oodnas.errors import DataError
from oodnas.progress import log

Kind = Literal["corpus", "word list", "glossary"]

UNCONFIRMED = "\0"  # stands for a translation that its file marks as not ready

_BETWEEN_CODES = re.compile(r"\s*(?:[-=]*>|[→2/|]|[-_ ]to[-_ ]|[-_ ])\s*")
_FILLER = re.compile(r"to|[A-Z]{2}|Latn|Cyrl|Arab|Deva|Han[st]")  # what may stand between the codes in a name
_NAMED_PAIR = re.compile(r"(?<![a-z])([a-z]{2})-([a-z]{2})(?=\.)")


@dataclass
class Notes:
    """Messages from reading a corpus. The corpus is read several times, so each message is kept only once."""

    sides: str = ""
    warnings: list[str] = field(default_factory=list)
    lacks_header: bool = False

    def took(self, description: str) -> None:
        """Record what was first taken as each side."""
        self.sides = self.sides or description

    def warn(self, message: str) -> None:
        if message not in self.warnings:
            self.warnings.append(message)
            log.warning("%s", message)


@dataclass(frozen=True)
class Wanted:
    """What a reader is asked for."""

    src: str
    tgt: str
    original_only: bool = False  # leave out what was translated the other way
    columns: tuple[str, ...] = ()  # the header of a table that has none
    sides: tuple[str, ...] = ()  # the source's and the target's columns, if the user has named them
    kind: Kind = "corpus"
    notes: Notes = field(default_factory=Notes, compare=False)

    @property
    def languages(self) -> Languages:
        return self.src, self.tgt

    def includes(self, label: str) -> bool:
        return same_language(label, self.src) or same_language(label, self.tgt)

    def is_reversed_in(self, name: str) -> bool:
        """Whether a name such as `news.de-en.tsv`, `news.deen.tsv` or `German to English.csv` puts the target first."""
        words = [word for word in re.findall(r"[^\W\d_]+", name) if self.includes(word) or not _FILLER.fullmatch(word)]
        in_turn = any(same_language(a, self.tgt) and same_language(b, self.src) for a, b in pairwise(words))
        return (in_turn or self.tgt + self.src in name.split(".")[1:]) and not same_language(self.src, self.tgt)

    def in_named_order(self, first: int, second: int, file: InputFile) -> "Fields":
        """Order two fields that do not state their languages: by the file's name, or else as they come."""
        is_reversed = self.is_reversed_in(file.name)
        if (joined := self.tgt + self.src) in re.findall(r"[^\W\d_]+", file.name):  # it may be a word, as teen is
            self.notes.warn(
                f"{file.name}: '{joined}' may or may not be a direction. It is read with "
                f"{self.languages[is_reversed]} first. If that is wrong, label the columns {self.src} and {self.tgt}."
            )
        if is_reversed:
            return Fields(second, first)
        stated = _NAMED_PAIR.search(file.name)
        if stated and all(map(is_language, stated.groups())) and not all(map(self.includes, stated.groups())):
            self.notes.warn(f"{file.name} is named as {stated[0]}, but is read as {self.src} and {self.tgt}.")
        return Fields(first, second)

    def missing(self, origin: object, found: Collection[str]) -> DataError:
        return DataError(
            f"{origin} has {listing(found) or 'no languages'}, where {self.src} and {self.tgt} were asked for. "
            "Check the language codes."
        )


@dataclass(frozen=True)
class Fields:
    """The indices of a row's source and target, and of any fields that state the row's direction."""

    source: int
    target: int
    source_language: int | None = None
    target_language: int | None = None  # the same index, if one field states both, as `de-en` or `deen` does

    @property
    def direction(self) -> list[int]:
        return [n for n in dict.fromkeys((self.source_language, self.target_language)) if n is not None]

    def pair(self, cell: Callable[[int], str], wanted: Wanted) -> Pair | None:
        """Return a row's pair as it is wanted: empty if in other languages, and None if `original_only` bars it."""
        pair = cell(self.source), cell(self.target)
        if self.source_language is None and self.target_language is None:
            return pair
        first, second = ("" if n is None else cell(n).strip() for n in (self.source_language, self.target_language))
        if self.source_language == self.target_language:
            first, second = split_language_pair(first) or split_language_pair(f"{first[:2]}-{first[2:]}") or ("", "")
        for src, tgt in (wanted.languages, wanted.languages[::-1]) if first or second else ():
            if same_language(first or src, src) and same_language(second or tgt, tgt):
                return pair if src == wanted.src else None if wanted.original_only else (pair[1], pair[0])
        return "", ""

    def report(self, labels: Sequence[str], wanted: Wanted) -> None:
        """Note which columns were taken."""
        source, target = (listing([labels[n]]) for n in (self.source, self.target))
        if self.direction:
            wanted.notes.took(f"{source} and {target}, turned as {listing([labels[n] for n in self.direction])} say")
        else:
            wanted.notes.took(f"{wanted.src} from {source}, {wanted.tgt} from {target}")


@lru_cache(maxsize=1024)
def split_language_pair(text: str) -> Languages | None:
    """Return the two codes of a direction such as `de-en`, `de2en` or `deu_Latn>eng_Latn`."""
    for gap in _BETWEEN_CODES.finditer(text := text.strip()[:60]):
        first, second = text[: gap.start()], text[gap.end() :]
        is_locale = first.islower() and second.isupper() and len(second) == 2  # such as pt-BR
        if not is_locale and is_language(first) and is_language(second) and not same_language(first, second):
            return first, second
    return None

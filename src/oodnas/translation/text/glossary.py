"""Terms that must be translated one way, or kept, and the file that lists them."""

from __future__ import annotations

import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from os import PathLike
from pathlib import Path

import regex

from oodnas.corpora.formats import read_both_sides
from oodnas.corpora.formats.fields import Wanted
from oodnas.corpora.formats.lists import glossary_terms
from oodnas.corpora.formats.streams import InputFile
from oodnas.corpora.text import Languages, excerpt, tidy
from oodnas.errors import DataError
from oodnas.translation.text.spans import LETTER, Kind, Span

Tokens = tuple[str, ...]

# A word, a run of spaces, or any other character. A term begins and ends where these do.
_TOKEN = regex.compile(rf"(?s){LETTER}+|\p{{Zs}}+|.\p{{Mn}}*", regex.VERSION1)
_JOINED_BEFORE = regex.compile(r"(?<=\w[-_\u2010\u2011]|\w{3}(?<!qu)['’])")
_JOINED_AFTER = regex.compile(r"[-_\u2010\u2011]\w|['’](?!s\b)\w")
_SIGNS_OF_A_SWAP = 2  # different translations in a text that has none of the terms


def _plain(token: str) -> str:
    return " " if unicodedata.category(token[0]) == "Zs" else unicodedata.normalize("NFC", token).replace("’", "'")


def _tokens(text: str) -> Tokens:
    return tuple(map(_plain, _TOKEN.findall(text)))


def _stands_alone(text: str, start: int, end: int) -> bool:
    """`can` is no word of `can't`, nor `add` of `add-on`. But `homme` is one of `l'homme`, and `dog` of `dog's`."""
    return not (_JOINED_BEFORE.match(text, start) or _JOINED_AFTER.match(text, end))


def _folded(tokens: Tokens) -> Tokens:
    return tuple(map(str.casefold, tokens))


class Glossary:
    """A term matches whole words, and the longest term wins. One in lower case matches any casing."""

    def __init__(self, terms: Mapping[str, str | None], doubt: str | None = None) -> None:
        """A term without a translation is kept as it is. `doubt` names a file whose columns may be swapped."""
        if not all(isinstance(term, str) and isinstance(own, str | None) for term, own in terms.items()):
            raise DataError("A glossary maps each term to its translation, or to None to keep it. Both are strings.")
        self.terms = {" ".join(tidy(term).split()): tidy(own or "") for term, own in terms.items() if tidy(term)}
        self._doubt = doubt
        self._exact = {_tokens(term): own for term, own in self.terms.items()}
        self._any_case = {_folded(key): own for key, own in self._exact.items() if "".join(key).lower() == "".join(key)}
        self._starts = {_folded(key[:end]) for key in self._exact for end in range(1, len(key) + 1)}

    @classmethod
    def read(cls, path: str | PathLike[str], languages: Languages | None = None) -> Glossary:
        """`languages` are the model's, by which a header is known."""
        file, wanted = InputFile(Path(path).expanduser()), Wanted(*languages or ("source", "target"), kind="glossary")
        if not file.path.is_file():
            raise DataError(f"The glossary {file} is no file. Check its path.")
        if not (terms := glossary_terms(read_both_sides(file, wanted), wanted.languages, file)):
            raise DataError(f"The glossary {file} has no terms. Write one on each line.")
        return cls(terms, f"The glossary {path}" if languages and wanted.notes.lacks_header else None)

    def find(self, text: str) -> Iterator[Span]:
        """Yield the matches, the longest first. They may overlap. The time does not depend on the number of terms."""
        found = list(_TOKEN.finditer(text))
        tokens = tuple(_plain(token[0]) for token in found)
        folded, spans = _folded(tokens), []
        for first in range(len(tokens)):
            for end in range(first + 1, len(tokens) + 1):
                if folded[first:end] not in self._starts:
                    break
                place, key = (found[first].start(), found[end - 1].end()), tokens[first:end]
                own = self._exact.get(key, self._any_case.get(folded[first:end]))
                if own is not None and _stands_alone(text, *place):
                    own = own or text[slice(*place)]
                    begins_a_sentence = key not in self._exact and key[0][0].isupper() and own.islower()
                    spans.append(Span(*place, own[0].upper() + own[1:] if begins_a_sentence else own, Kind.NOUN))
        yield from sorted(spans, key=lambda span: span.start - span.end)

    def check_direction(self, lines: Sequence[str]) -> None:
        """Refuse a file whose translations are in the source text, while its terms have never been."""
        if self._doubt is None:
            return
        forward, backward = self._both_ways
        if any(next(forward.find(line), None) for line in lines):
            self._doubt = None
            return
        seen = {span.text.casefold(): line[span.start : span.end] for line in lines for span in backward.find(line)}
        if seen and len(seen) >= min(_SIGNS_OF_A_SWAP, len(backward.terms)):
            raise DataError(
                f"{self._doubt} looks swapped: the text has none of its terms, but it has "
                f"'{excerpt(min(seen.values()))}' from the second column. Add a first line with each column's "
                "language code, with a tab between them."
            )

    @cached_property
    def _both_ways(self) -> tuple[Glossary, Glossary]:
        changed = {term: own for term, own in self.terms.items() if own and own.casefold() != term.casefold()}
        return Glossary(changed), Glossary({own: term for term, own in changed.items()})

"""A model's dictionary: translations for the words that it never saw in training, which it could only copy or guess."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from pathlib import Path

import regex

from oodnas.data.text import UNSPACED, tidy
from oodnas.errors import DamagedError
from oodnas.storage.files import write_text
from oodnas.text.spans import Kind, Span

FILE_NAME = "dictionary.tsv"
MOST_WORDS = 3  # in a phrase; longer entries are examples, which rarely recur

WHOLE_WORD = regex.compile(rf"(?:[[\p{{L}}\p{{M}}\d]--[{UNSPACED}]]|\b[-_'’]\b)+", regex.VERSION1)


class Dictionary:
    """An entry matches only as it is spelled, since a capital may mark a name. A label such as `Save` matches too."""

    def __init__(self, entries: Mapping[str, str]) -> None:
        self.entries = entries

    @classmethod
    def load(cls, folder: Path) -> Dictionary | None:
        if not (path := folder / FILE_NAME).is_file():
            return None
        try:
            rows = (line.split("\t") for line in path.read_text("utf-8-sig").split("\n") if line.strip())
            return cls({tidy(word): tidy(translation) for word, translation in rows})
        except ValueError as error:
            raise DamagedError(f"{path} is damaged. Each line must be a word, a tab and its translation.") from error

    def save(self, folder: Path) -> None:
        write_text(folder / FILE_NAME, "".join(f"{word}\t{own}\n" for word, own in sorted(self.entries.items())))

    def find(self, text: str) -> Iterator[Span]:
        """Yield the matches, the longest first. They may overlap."""
        words = [found.span() for found in WHOLE_WORD.finditer(text)]
        for size in range(min(MOST_WORDS, len(words)), 0, -1):
            for (start, _), (_, end) in zip(words, words[size - 1 :], strict=False):
                phrase = tidy(text[start:end])
                if own := self.entries.get(phrase):
                    yield Span(start, end, own, Kind.NOUN)
                elif size == len(words) and (own := self.entries.get(phrase[0].lower() + phrase[1:])):
                    yield Span(start, end, own[0].upper() + own[1:], Kind.NOUN)

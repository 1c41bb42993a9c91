"""Text in scripts that a model never saw. It can only be copied."""

import unicodedata
from collections.abc import Iterable, Iterator

import regex

from oodnas.text.spans import Kind, Span

_OF_A_SCRIPT = regex.compile(r"[\p{L}--\p{Common}--\p{Inherited}]", regex.VERSION1)
_LATIN = regex.compile(r"\p{Latin}")


def _scripts(characters: Iterable[str]) -> dict[str, str]:
    """Return each letter's script, which is the first word of its Unicode name."""
    return {
        letter: "LATIN" if _LATIN.match(letter) else unicodedata.name(letter, "").partition(" ")[0]
        for letter in set(characters)
        if _OF_A_SCRIPT.match(letter)
    }


class UnseenScripts:
    def __init__(self, pieces: Iterable[str]) -> None:
        """`pieces` is the model's vocabulary, without its special and byte pieces."""
        self.known = set(_scripts("".join(pieces)).values())

    def find(self, text: str) -> Iterator[Span]:
        """Yield each run of such words, with the spaces between them."""
        if letters := "".join(letter for letter, script in _scripts(text).items() if script not in self.known):
            word = rf"[{letters}][{letters}\p{{M}}\p{{Lm}}\u200c\u200d]*+"
            for found in regex.finditer(rf"{word}(?:[ ,・-]++{word})*+", text):
                yield Span(found.start(), found.end(), found[0], Kind.NOUN)

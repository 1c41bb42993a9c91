"""Plain text: a line at a time, or paragraphs that were wrapped to a width."""

from itertools import pairwise

import regex

from oodnas.documents.segments import Code, Content, TextDocument
from oodnas.translation.text.layout import LIST_MARKER
from oodnas.translation.text.spans import Kind

_ITEM = regex.compile(rf"\s*(?:[-*+•#>|]+\s|{LIST_MARKER.pattern})")
_FULL = 0.6  # of the paragraph's longest line. A shorter line was ended on purpose


class Lines(TextDocument):
    def read(self) -> None:
        self.pieces = [self.passage([line], self.written, line) for line in regex.split("(\n)", self.text())]


class Paragraphs(TextDocument):
    """A translated paragraph has as many lines as the original."""

    def read(self) -> None:
        blocks = regex.split(r"(\n\s*\n)", self.text())
        self.pieces = [self.passage(_unwrapped(block), self.written, block) for block in blocks]


def _unwrapped(block: str) -> Content:
    lines = block.split("\n")
    content: Content = [lines[0].rstrip()]
    width = max(map(len, lines))
    for previous, line in pairwise(lines):
        goes_on = (len(previous) >= _FULL * width or line.lstrip()[:1].islower()) and not _ITEM.match(line)
        indentation = line[: len(line) - len(line.lstrip())]
        content += [Code(Kind.WRAP if goes_on else Kind.BREAK, f"\n{indentation}"), line.strip()]
    return content

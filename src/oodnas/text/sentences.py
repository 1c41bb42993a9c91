"""Cutting a line into the parts that are translated alone. Joined again, the parts are the line."""

import re
from collections.abc import Callable, Iterator
from itertools import pairwise

import sentencex

from oodnas.data.languages import standard_code

_LAYOUT = re.compile(r"[\t\n\v\f\r\x1c-\x1e\x85\u2028\u2029]\s*")  # a tab or a line break ends a sentence
_SENTENCE_END = re.compile(r"(?<=[.!?…।።؟])\s+|(?<=[。！？])")
_WEAKER_BREAKS = (re.compile(r"[,;:]\s+"), re.compile(r"\s+"))


def sentence_ends(text: str, language: str) -> list[int]:
    """Return where each sentence ends, with the spaces after it."""
    code, ends = standard_code(language), {len(text)}
    for start, end in pairwise([0, *(found.end() for found in _LAYOUT.finditer(text)), len(text)]):
        found = sentencex.get_sentence_boundaries(code, text[start:end])
        ends |= {end, *(start + sentence["end_index"] for sentence in found)}
    return sorted(ends)


def parts_that_fit(text: str, fits: Callable[[str, int], bool], start: int = 0) -> Iterator[str]:
    """Cut at full stops, and then near the middle, until `fits` accepts each part with its place in the text."""
    if len(text) < 2 or fits(text, start):
        yield text
        return
    cuts = sorted({found.end() for found in _SENTENCE_END.finditer(text)} - {len(text)}) or [_middle(text)]
    for first, last in pairwise([0, *cuts, len(text)]):
        yield from parts_that_fit(text[first:last], fits, start + first)


def _middle(text: str) -> int:
    """Return a place near the middle: after a clause if one ends there, or else a word."""
    middle = len(text) // 2
    for pattern in _WEAKER_BREAKS:
        if places := [match.end() for match in pattern.finditer(text, middle // 2, middle + middle // 2)]:
            return min(places, key=lambda place: abs(place - middle))
    return middle

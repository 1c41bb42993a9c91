"""Splitting a line that is too long for the model, so that none of it is cut off."""

import re

from oodnas.data.tokenizer import Tokenizer

_SENTENCE_END = re.compile(r"(?<=[.!?…।።؟])\s+|(?<=[。！？])")
_WEAKER_BREAKS = (re.compile(r"[,;:]\s+"), re.compile(r"\s+"))


def encode_in_parts(line: str, tokenizer: Tokenizer, max_tokens: int) -> list[list[int]]:
    """The line's ids, in parts of at most `max_tokens`. A blank line has no parts."""
    (ids,) = tokenizer.encode([line])
    if len(ids) <= max_tokens:
        return [ids] if len(ids) > 1 else []
    parts = [sentence for sentence in _SENTENCE_END.split(line) if sentence]
    if parts == [line]:
        parts = _halves(line)
    return [ids for part in parts for ids in encode_in_parts(part, tokenizer, max_tokens)]


def _halves(text: str) -> list[str]:
    """Split near the middle: after a clause if one ends there, or else a word."""
    middle = len(text) // 2
    for pattern in _WEAKER_BREAKS:
        if places := [match.end() for match in pattern.finditer(text, middle // 2, middle + middle // 2)]:
            place = min(places, key=lambda place: abs(place - middle))
            return [text[:place], text[place:]]
    return [text[:middle], text[middle:]]

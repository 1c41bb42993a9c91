"""Encoding a line in parts, so that none of a long one is cut off."""

from oodnas.data.tokenizer import Tokenizer
from oodnas.text.sentences import parts_that_fit


def encode_in_parts(line: str, tokenizer: Tokenizer, max_tokens: int) -> list[list[int]]:
    """Return the line's ids, in parts of at most `max_tokens`. A blank line has no parts."""
    parts = parts_that_fit(line, lambda part, _: len(tokenizer.encode([part])[0]) <= max_tokens)
    return [ids for ids in tokenizer.encode(parts) if len(ids) > 1]

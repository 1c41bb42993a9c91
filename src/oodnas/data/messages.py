"""Quoting a file's content in a message, which must stay short whatever the file holds."""

import re
from collections.abc import Collection
from itertools import islice

_UNPRINTABLE = re.compile(r"[\0-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]")


def excerpt(content: object, width: int = 60) -> str:
    """Return `content` as one line of at most `width` characters, with no control characters."""
    text = str(content)
    text = text if len(text) <= width else f"{text[: width - 3]}..."
    return _UNPRINTABLE.sub(" ", text)


def listing(items: Collection[object], most: int = 8) -> str:
    """Return the first few items, and the number of the others."""
    shown = ", ".join(excerpt(item) for item in islice(items, most))
    return shown if len(items) <= most else f"{shown} and {len(items) - most:,} more"

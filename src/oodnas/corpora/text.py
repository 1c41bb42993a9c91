"""Basic text handling: normalising it, finding its words, and quoting it safely in messages and Markdown."""

import re
import unicodedata
from collections.abc import Collection
from itertools import islice

import regex

Pair = tuple[str, str]
Languages = tuple[str, str]  # the codes of the source and the target

UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\u30fc\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
# A number, or a word with its tone marks and joiners. It matches no letters of scripts written without spaces.
WORD = regex.compile(rf"\d+|(?=\p{{L}})[[\p{{L}}\p{{M}}\u200c\u200d]--[{UNSPACED}]]+", regex.VERSION1)
WORD_OR_CHARACTER = regex.compile(rf"{WORD.pattern}|[{UNSPACED}]", regex.VERSION1)  # or one character of those scripts
_BREAKS = re.compile("[\t\n\v\f\r\x1c-\x1e\x85\u2028\u2029]+")

_UNPRINTABLE = re.compile(r"[\0-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]")


def tidy(text: str) -> str:
    """Compose accents (NFC), turn tabs and line breaks into spaces, and trim the ends."""
    if not text.isprintable():
        text = _BREAKS.sub(" ", text.replace("\ufeff", ""))
    return unicodedata.normalize("NFC", text).strip()


def excerpt(content: object, width: int = 60) -> str:
    """Return `content` as one line of at most `width` characters, with no control characters."""
    text = str(content)
    text = text if len(text) <= width else f"{text[: width - 3]}..."
    return _UNPRINTABLE.sub(" ", text)


def listing(items: Collection[object], most: int = 8) -> str:
    """Return the first few items, and the number of the others."""
    shown = ", ".join(excerpt(item) for item in islice(items, most))
    return shown if len(items) <= most else f"{shown} and {len(items) - most:,} more"


def plain(text: str) -> str:
    """Without control characters, which a terminal would obey."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f]+", " ", text)


def markdown(text: str) -> str:
    text = plain(text).replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    return re.sub(r"([\\`*\[\]|~$]|(?<![^\W_])_|_(?![^\W_]))", r"\\\1", text)

"""The one clean-up that all text gets, in training, testing and translating."""

import re
import unicodedata

import regex

Pair = tuple[str, str]
Languages = tuple[str, str]  # the codes of the source and the target

UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\u30fc\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
# A number, or a word with its tone marks and joiners. There are none in a script without spaces.
WORD = regex.compile(rf"\d+|(?=\p{{L}})[[\p{{L}}\p{{M}}\u200c\u200d]--[{UNSPACED}]]+", regex.VERSION1)
WORD_OR_CHARACTER = regex.compile(rf"{WORD.pattern}|[{UNSPACED}]", regex.VERSION1)  # there, each character counts
_BREAKS = re.compile("[\t\n\v\f\r\x1c-\x1e\x85\u2028\u2029]+")


def tidy(text: str) -> str:
    """Compose accents (NFC), turn tabs and line breaks into spaces, and trim the ends."""
    if not text.isprintable():
        text = _BREAKS.sub(" ", text.replace("\ufeff", ""))
    return unicodedata.normalize("NFC", text).strip()

"""The one clean-up that all text gets, in training, testing and translating."""

import re
import unicodedata

Pair = tuple[str, str]
Languages = tuple[str, str]  # the codes of the source and the target

_BREAKS = re.compile("[\t\n\v\f\r\x1c-\x1e\x85\u2028\u2029]+")


def tidy(text: str) -> str:
    """Compose accents (NFC), turn tabs and line breaks into spaces, and trim the ends."""
    if not text.isprintable():
        text = _BREAKS.sub(" ", text.replace("\ufeff", ""))
    return unicodedata.normalize("NFC", text).strip()

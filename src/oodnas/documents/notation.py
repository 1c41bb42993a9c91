"""Recognising a whole message that is not prose: a date pattern, a unit or a language tag."""

import regex

from oodnas.translation.text.spans import blanked, find_spans

# Date patterns of Unicode, Java, .NET, Moment and PHP. A field is one letter, which may be repeated.
_LITERAL = regex.compile(r"'[^']*+'|\[[^\[\]]*+\]|\\.")
_FIELD = regex.compile(r"([yYuMLdDEecHhKkmsSaAzZXxOvVGQqwWBtfFjJlgin])\1*|[DdMQw]o|LTS?")
# Fields with nothing between them, as in yyyyMMdd and mma. Vowels are allowed only where no word has them.
_FIELDS = regex.compile(r"(?![A-Z][a-z]+$)(?:E{3,}|[yYMLdDHhKkjmsSfzZXQT]|(?<=M)E(?=d)|(?<=[hms])[aA]$)+")
_USUAL_FIELD = regex.compile(r"([yYMLdDEcHhkms])\1|[yYMmdDHhj][-/.:][yYMmdDis]|^[FM] [jdY]\b|^h a$|^LTS?$")
_STRFTIME = regex.compile(r"%[-_0^#:]*+[EO]?[A-Za-z][TZh]?")

_PREFIXED = "Hz|Wh|Ah|Pa|VA|eV|mol|cal|Sv|Bq|[WVAJNFΩΩgLl]"
_SYMBOL = (
    rf"[nµμmcdhkMGT]?(?:{_PREFIXED})|[nµμmcdk]?m|[nµμm]?s|[kKMGTP]i?(?:B|b|bit)|[kKMG]?[bB]ps|[°º] ?[CFK]?|[BKh]|min|"
    "dB[Am]?|mbar|mmHg|inHg|psi|atm|Nm|lm|lx|cd|rad|mph|kph|mpg|rpm|bpm|fps|pp[mbi]|dpi|px|pt|dp|sp|lbs?|oz|ft|yd|mi|kn"
)
_UNIT = regex.compile(rf"(?<![\p{{L}}'’])(?!N/A|^A\b)(?:{_SYMBOL})(?![\p{{L}}'’])")
_LANGUAGE_TAG = regex.compile(r"[a-z]{2,3}(?:[-_](?:Latn|Cyrl|Arab|Han[st]|r?[A-Z]{2}))+")
_WORD = regex.compile(r"\p{L}+")
_LONGEST = 200  # characters


def is_notation(text: str) -> bool:
    """Return whether `text` is for a program, or is the same in every language, so that it must stay as it is."""
    text = text.strip()
    return len(text) <= _LONGEST and bool(_is_date_pattern(text) or _is_measure(text) or _LANGUAGE_TAG.fullmatch(text))


def has_quoted_words(pattern: str) -> bool:
    """A date pattern may hold words for people, as in `MMM d 'at' HH:mm`."""
    return _is_date_pattern(pattern) and any(regex.search(r"\p{L}{2}", one) for one in _LITERAL.findall(pattern))


def _is_date_pattern(text: str) -> bool:
    if "%" in text and not _WORD.search(_STRFTIME.sub("", text)):
        return True
    fields = regex.sub("[年月日时時分秒년월일]", " ", _LITERAL.sub(" ", text))
    are_fields = all(_FIELD.fullmatch(word) or _FIELDS.fullmatch(word) for word in _WORD.findall(fields))
    return are_fields and bool(_USUAL_FIELD.search(fields))


def _is_measure(text: str) -> bool:
    """Units may have numbers and placeholders beside them, as in `%d km` and `{hours} h {minutes} min`."""
    return bool(_UNIT.search(text)) and not _WORD.search(_UNIT.sub("", blanked(text, find_spans(text), " ")))

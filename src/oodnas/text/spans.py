"""Finding the stretches of a text that are not language: addresses, placeholders, tags, emoji and numbers."""

from __future__ import annotations

import unicodedata
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from enum import Enum

import regex

_OF_A_SCRIPT = regex.compile(r"[\p{L}--\p{Common}--\p{Inherited}]", regex.VERSION1)
_LATIN = regex.compile(r"\p{Latin}")


class Kind(Enum):
    NUMBER = "number"
    NOUN = "noun"  # it stands in the sentence as a name would
    MARK = "mark"  # it has no part in the grammar, as a tag or an emoji has none


@dataclass(frozen=True)
class Span:
    start: int
    end: int
    text: str  # what the translation must hold
    kind: Kind
    keeps_order: bool = False  # among the others that do: "%s %d" cannot swap, and nor can "<b> </b>"


_URL_REST = r"""(?:[^\s<>"()。，、！？]|\([^\s<>"()]*+\))*(?<![.,;:!?'\]»”’…])"""
_DOMAINS = "com|org|net|edu|gov|int|info|dev|app|[a-z]{2}"
_EXTENSIONS = (
    "txt|html?|xml|json|ya?ml|toml|ini|conf|log|pdf|png|jpe?g|svg|mp[34]|zip|tar|exe|docx?|xlsx?|csv|css|php|cpp|"
    r"(?<=\w\w\.)[ch]"
)
_ADDRESS = (
    rf"(?<![A-Za-z])(?:[A-Za-z][A-Za-z+]{{1,15}}://|(?i:www\.|mailto:))(?=[^\s<>]){_URL_REST}",
    r"(?<![\w.+-])(?:\w{1,2}')?[\w.+-]{1,64}+@[\w-]++(?:\.[\w-]++)+",
    rf"(?<![\w.-])(?:[\w.-]{{1,63}}+/){{0,8}}(?:[A-Za-z\d_-]{{1,63}}+\.){{1,8}}(?<!\d\.(?=..\b))"
    rf"(?:{_DOMAINS}|{_EXTENSIONS})(?![\w-])(?:/{_URL_REST})?",
    r"(?<![^\s(\"'“‘])(?:~|\.{1,2})?(?:/[\w.-]*\w)+/?",
    r"(?<!\w)[A-Z]:(?:\\[\w.()-]++(?: [\w.()-]++){0,3}(?=\\))*(?:\\[\w.-]*\w|\\)",
    r"(?<![\w&])[@#]\p{L}\w*+#?",
    r"`[^`\n]{1,200}+`",
    r"(?<![\w-])[A-Z]{1,8}+-?\d[A-Z\d]*+(?![\w-]|[.,]\d)",  # a code, such as MP3
)
_CONVERSION = r"[-+#0_']{0,3}[\d*]{0,3}(?:\.[\d*]{1,3})?(?:hh?|ll?|[Ljzt])?[A-Za-z@]"
_NAMED_PLACEHOLDER = (
    r"%[A-Z][A-Z_\d]{1,60}+%",
    rf"%(?:\([^()\s]{{1,80}}\)|<\w{{1,80}}>|\d{{1,2}}\$){_CONVERSION}",
    r"[$%#]?\{(?:[^{}\n]|\{[^{}\n]{0,200}+\}){1,200}+\}",
    r"\$\(\w+\)|\$[A-Za-z_]\w*+\$?",
)
_ANONYMOUS_PLACEHOLDER = (rf"(?<!\d)%{_CONVERSION}", r"%[sd](?!\p{L})", r"%\d{0,3}<PRI\w{1,12}>", r"\{\}")
_CODE = (r"<(?P<element>code|kbd|pre|samp|tt)>[^<>]{1,1000}+</(?P=element)>",)
_DIGITS = r"\d{1,3}(?: \d{3,4}(?!\d))++(?:[.,]\d++)?|[\d\p{No}]++(?:[-–.,:/]\d++|[\u00a0\u202f]\d{3}(?!\d))*+"
_SIGNS, _UNITS = r"(?:(?<![\w.)-])[-+−±])?\p{Sc}?(?:(?<![\w.])\.)?", r"\p{Sc}|%%|%(?![sd](?!\p{L}))|‰|°[CF]?(?!\p{L})"
_TAG = (
    r"</?(?:[A-Za-z][\w:.-]*+(?:\s[^<>]{0,1000}+)?|\d{1,3})/?>",
    r"<[!?%][^<>]{1,1000}+>",
    r"\[/?(?:[bius]|url|img|code|quote|color|size)(?:=[^\]\s]{1,500})?\]",
    r"!?\[(?=[^\[\]]{1,300}+\]\([^\s()]{1,1000}+\))|\]\([^\s()]{1,1000}+\)",  # a Markdown link's two ends
)
_SYMBOL = (
    r"(?=[\p{Extended_Pictographic}\p{Emoji_Modifier}\p{So}\p{Co}]|[#*\d]\ufe0f?\u20e3)\X",
    r"[\0-\x08\x0e-\x1b\x7f-\x84\x86-\x9f\ud800-\udfff]",
    r"&(?:[A-Za-z]{2,30}|#\d{1,7}|#x[\dA-Fa-f]{1,6});|\\[nrt]",
)
# By the name of its group. Where two begin at one place, the earlier wins.
_PATTERNS = {
    "code": (_CODE, Kind.NOUN, False),
    "tag": (_TAG, Kind.MARK, True),
    "symbol": (_SYMBOL, Kind.MARK, False),
    "named": (_NAMED_PLACEHOLDER, Kind.NOUN, False),
    "anonymous": (_ANONYMOUS_PLACEHOLDER, Kind.NOUN, True),
    "other": ((r"%%|%\d{1,2}(?!\d)", *_ADDRESS), Kind.NOUN, False),
    "number": ((rf"{_SIGNS}(?:{_DIGITS})(?:{_UNITS})?",), Kind.NUMBER, False),
}
_ANY = regex.compile("|".join(f"(?P<{name}>{'|'.join(patterns)})" for name, (patterns, *_) in _PATTERNS.items()))
_JOINING = regex.compile(r"[^\p{L}\s]*")


def find_spans(text: str) -> Iterator[Span]:
    for found in _ANY.finditer(text):
        _, kind, keeps_order = next(entry for name, entry in _PATTERNS.items() if found[name] is not None)
        yield Span(found.start(), found.end(), found[0], kind, keeps_order)


def without_overlaps(*ranked: Iterable[Span]) -> list[Span]:
    """Return the spans in the text's order. One is dropped if it overlaps a span of an earlier argument."""
    taken: set[int] = set()
    kept = []
    for span in (span for spans in ranked for span in spans):
        if taken.isdisjoint(range(span.start, span.end)):
            taken.update(range(span.start, span.end))
            kept.append(span)
    return sorted(kept, key=lambda span: span.start)


def joined(spans: Iterable[Span], text: str) -> list[Span]:
    """Make one span of those with at most punctuation between them, such as `<b>%s</b>` or `%H:%M`."""
    result: list[Span] = []
    for span in spans:
        if result and _JOINING.fullmatch(text, (last := result[-1]).end, span.start):
            kind = span.kind if span.kind == last.kind else Kind.NOUN
            whole = last.text + text[last.end : span.start] + span.text
            result[-1] = replace(last, end=span.end, text=whole, kind=kind)
            if span.keeps_order:
                result[-1] = replace(result[-1], keeps_order=True)
        else:
            result.append(span)
    return result


def _scripts(characters: Iterable[str]) -> dict[str, str]:
    """Return each letter's script, which is the first word of its Unicode name."""
    return {
        letter: "LATIN" if _LATIN.match(letter) else unicodedata.name(letter, "").partition(" ")[0]
        for letter in set(characters)
        if _OF_A_SCRIPT.match(letter)
    }


class UnseenScripts:
    """Finds text in scripts that a model never saw, and so can only copy."""

    def __init__(self, pieces: Iterable[str]) -> None:
        """`pieces` is the model's vocabulary, without its special and byte pieces."""
        self.known = set(_scripts("".join(pieces)).values())

    def find(self, text: str) -> Iterator[Span]:
        """Yield each run of such words, with the spaces between them."""
        if letters := "".join(letter for letter, script in _scripts(text).items() if script not in self.known):
            word = rf"[{letters}][{letters}\p{{M}}\p{{Lm}}\u200c\u200d]*+"
            for found in regex.finditer(rf"{word}(?:[ ,・-]++{word})*+", text):
                yield Span(found.start(), found.end(), found[0], Kind.NOUN)

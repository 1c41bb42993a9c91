"""Finding a line's layout: what encloses words, what ends a sentence, and the line breaks that do not.

A document's format marks its layout with inline codes. In plain text it is found here, from tags, emphasis, brackets
and quotes.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import regex

from oodnas.translation.text.spans import Kind, Span, blanked

# An inline code is the sign of its kind, a number, and an end. Unicode keeps these characters for such internal use.
CODE_SIGNS: dict[Kind, str] = {kind: chr(0xFDD0 + n) for n, kind in enumerate(Kind) if kind is not Kind.NUMBER}
CODE_END = "\ufdd8"
CODE = regex.compile(f"([\ufdd1-\ufdd7])([0-9]{{1,9}}){CODE_END}")
_KIND_OF_SIGN = {sign: kind for kind, sign in CODE_SIGNS.items()}

BRACKETS = {"(": ")", "[": "]", "（": "）", "【": "】"}
QUOTES = '"“”„«»「」『』'
LIST_MARKER = regex.compile(r"(?:\(?(?:[1-9]\d{0,2}(?:\.\d{1,3})*|[a-z]|[ivx]{1,5})[.)]|\(?[A-Z]\)|\[[ xX]\])(?=\s+\S)")
_FIRST_BRACKET = regex.compile(r"[(\[](?<=(?:^|\n|\p{Sentence_Terminal}\s)\P{L}{1,20})")  # before a sentence's words
_TAG_NAME = regex.compile(r"[<\[](/?)([\w:.-]+)")
_BLOCKS = regex.compile(
    r"(?i)p|div|br|hr|li|[uod]l|d[dt]|t[dhr]|table|t(head|body|foot)|caption|h[1-6]|title|head|body|html|option|"
    r"blockquote|section|article|aside|header|footer|nav|main|figure|figcaption|summary|details|button|label|quote"
)
_DIVIDERS = ("|", ";;", "\\n", "\\t", "\\r")
_PUNCTUATION = regex.compile(r"""[()\[\]（）【】"“”„«»「」『』'‘’]|\*{1,3}|_{1,2}|~~""")
_LINE_END = regex.compile(r"(?<=[^\s.!?…:;。！？])[ ]*+\r?\n[ ]*+(?=[\"“(]?[\p{L}\d])")
_SENTENCE_END = regex.compile(r"[\p{Sentence_Terminal}:…]")
_FULL_LINE = 40  # characters. A shorter line was seldom broken for lack of room
_DEEPEST = 16  # open pairs that a closing mark looks through for its partner


class _End(NamedTuple):
    """Something that may open or close a pair."""

    span: Span
    name: str  # the same for both ends
    opens: bool
    closes: bool
    rank: int  # a pair never reaches across an open pair of a higher rank


def find_codes(line: str) -> list[Span]:
    return [Span(*found.span(), found[0], _KIND_OF_SIGN[found[1]]) for found in CODE.finditer(line)]


def typed_lines(text: str) -> list[str]:
    """Return the text's lines, with the line ends between them. A document's segment, which has codes, stays whole."""
    return regex.split(r"((?<!\r)\r*+\n[\r\n]*)", text) if "\n" in text and not CODE.search(text) else [text]


def with_layout(line: str, spans: list[Span]) -> list[Span]:
    """Return `spans` and the line's own layout, in order. Every OPEN has its CLOSE, and the pairs are nested."""
    spans = [replace(span, kind=Kind.BREAK) if _is_break(span) else span for span in spans]
    ends = sorted([*_marked_ends(spans), *_punctuation_ends(line, spans)], key=lambda end: end.span.start)
    kinds: dict[Span, Kind] = {}
    stack: list[_End] = []
    for end in ends:
        depth = _partner(stack, end) if end.closes else None
        if depth is not None:
            kinds |= {stack[depth].span: Kind.OPEN, end.span: Kind.CLOSE}
            del stack[depth:]
        elif end.opens:
            stack.append(end)
    unpaired = (
        replace(s, kind=Kind.ANCHOR) if s.kind in (Kind.OPEN, Kind.CLOSE) else s for s in spans if s not in kinds
    )
    paired = (replace(span, kind=kind) for span, kind in kinds.items())
    wraps = _wraps(blanked(line, spans, "x"), line)
    return sorted([*unpaired, *paired, *wraps], key=lambda span: span.start)


def _is_break(span: Span) -> bool:
    tag = _TAG_NAME.match(span.text) if span.kind is Kind.MARK else None
    return bool(tag and span.text[0] == "<" and _BLOCKS.fullmatch(tag[2])) or span.text in _DIVIDERS


def _marked_ends(spans: list[Span]) -> Iterator[_End]:
    for span in spans:
        if span.kind in (Kind.OPEN, Kind.CLOSE):
            yield _End(span, "code", span.kind is Kind.OPEN, span.kind is Kind.CLOSE, 2)
        elif span.kind is Kind.MARK and span.keeps_order and not span.text.endswith("/>"):
            if tag := _TAG_NAME.match(span.text):
                yield _End(span, tag[2].lower(), not tag[1], bool(tag[1]), 1)
            elif span.text[0] in "![]":
                yield _End(span, "link", span.text[0] != "]", span.text[0] == "]", 1)


def _punctuation_ends(line: str, spans: list[Span]) -> Iterator[_End]:
    """The brackets of a list marker, such as `(a)` or `[x]`, are no pair."""
    rest = blanked(line, spans, "0")
    markers = (LIST_MARKER.match(line, bracket.start()) for bracket in _FIRST_BRACKET.finditer(rest))
    rest = blanked(rest, [Span(*marker.span(), "", Kind.MARK) for marker in markers if marker], " ")
    for found in _PUNCTUATION.finditer(rest):
        mark, (start, end) = found[0], found.span()
        span, before, after = Span(start, end, mark, Kind.MARK), rest[max(start - 1, 0) : start], rest[end : end + 1]
        opens = not before.isalnum() and bool(after.strip())
        closes = not after.isalnum() and bool(before.strip())
        if mark in BRACKETS or mark in BRACKETS.values():
            yield _End(span, BRACKETS.get(mark, mark), mark in BRACKETS, mark not in BRACKETS, 0)
        elif mark in QUOTES:  # French sets its quotes apart, and Chinese has no spaces at all
            yield _End(span, "quote", opens or mark in "«„“「『", closes or mark in "»”」』", 0)
        elif mark in "'‘’":  # an apostrophe too can start or end a word, so only a whole sentence counts as quoted
            yield _End(span, "'", opens and after.isupper(), closes and bool(_SENTENCE_END.match(before)), 0)
        else:
            yield _End(span, mark, opens, closes, 0)


def _partner(stack: list[_End], end: _End) -> int | None:
    for depth in reversed(range(0 if end.name == "code" else max(len(stack) - _DEEPEST, 0), len(stack))):
        if stack[depth].name == end.name and stack[depth].rank == end.rank:
            return depth
        if stack[depth].rank > end.rank:
            break
    return None


def _wraps(rest: str, line: str) -> Iterator[Span]:
    """Yield the line breaks that lie inside a sentence. Short lines without a final stop are a list, and have none."""
    for found in _LINE_END.finditer(rest):
        previous = rest[rest.rfind("\n", 0, found.start()) + 1 : found.start()]
        coming = rest[found.end() : found.end() + 10 * _FULL_LINE].partition("\n\n")[0]
        is_full = len(previous) >= _FULL_LINE
        goes_on = (is_full or coming[0].islower() or previous.endswith(",")) and bool(_SENTENCE_END.search(coming))
        if (goes_on or (is_full and coming[0].islower())) and not LIST_MARKER.match(line, found.end()):
            yield Span(*found.span(), found[0], Kind.WRAP)

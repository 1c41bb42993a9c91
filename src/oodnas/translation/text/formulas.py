"""Keeping subscripts and superscripts on their words, as in `H<sub>2</sub>O`, `10<sup>6</sup>` and `dog<sup>1</sup>`.

A document's reader joins the formulas that its format names. Here they are known by their shape alone, for plain text,
the tags inside a message, and XLIFF's untyped codes.
"""

from bisect import bisect_left
from collections.abc import Container, Iterator

import regex

from oodnas.translation.text.spans import Kind, Span

# The patterns read a copy of the line. There each tag is _OPEN or _CLOSE and padding, and other spans are 0s or spaces.
_OPEN, _CLOSE, _PADDING = "\ufdd1", "\ufdd2", "\0"
_OPENS, _CLOSES = f"(?:{_OPEN}{_PADDING}*+)", f"(?:{_CLOSE}{_PADDING}*+)"
_BASE = r"[\p{Latin}\p{Greek}\p{Cyrillic}\p{M}\dµ]"
_SCRIPT = rf"(?P<script>{_OPENS}(?:(?&script)|[^\s{_OPEN}{_CLOSE}]{{1,12}}+){_CLOSES})"
# Word ends the formatting of the surrounding text before a script, and begins it again afterwards.
_BETWEEN_RUNS = rf"{_CLOSES}{{1,3}}+(?&script){_OPENS}{{1,3}}+"
_TOKEN = regex.compile(
    rf"(?:\d++\p{{Zs}}(?=\p{{Ll}}{{1,2}}{_OPEN}))?"  # a unit stays with its number
    rf"(?:{_BASE}++|(?<={_BASE})(?:{_BETWEEN_RUNS}|\)(?={_OPEN})|\((?={_BASE}{{1,9}}\){_OPEN}))|{_SCRIPT})++"
)
_ANY_SCRIPT = regex.compile(_SCRIPT)
_ON_A_WORD = regex.compile(rf"(?<=\p{{LC}}{_CLOSES}{{0,3}}){_SCRIPT}")
_TAG = regex.compile(f"[{_OPEN}{_CLOSE}]{_PADDING}*+")
# As in V<sub>max</sub>.
_VARIABLE = regex.compile(rf"\p{{L}}{_CLOSES}*+{_OPENS}++\p{{L}}{{1,4}}{_CLOSES}++{_OPENS}*+\p{{Lu}}?")


def with_formulas(line: str, spans: list[Span], words: Container[str]) -> list[Span]:
    """Return `spans` with each formula as one span, tags and all. `words` are the language's common words."""
    if not any(map(_is_tag, spans)):
        return spans
    starts, result, done = [span.start for span in spans], [], 0
    for start, end, kind in _formulas(_shape(line, spans), words):
        first, last = bisect_left(starts, start), bisect_left(starts, end)
        depths = [(span.kind is Kind.OPEN) - (span.kind is Kind.CLOSE) for span in spans[first:last]]
        if not sum(depths):
            text = replaced(line, spans[first:last], start, end)
            result += [*spans[done:first], Span(start, end, text, kind, any(s.keeps_order for s in spans[first:last]))]
            done = last
    return result + spans[done:]


def replaced(line: str, spans: list[Span], start: int, end: int) -> str:
    """Return a stretch of the line, with each span's text in its place."""
    parts = []
    for span in spans:
        parts += [line[start : span.start], span.text]
        start = span.end
    return "".join([*parts, line[start:end]])


def _is_tag(span: Span) -> bool:
    return span.kind in (Kind.OPEN, Kind.CLOSE) and len(span.text) > 2


def _shape(line: str, spans: list[Span]) -> str:
    def shape(span: Span) -> str:
        size = span.end - span.start
        if _is_tag(span):
            return (_OPEN if span.kind is Kind.OPEN else _CLOSE).ljust(size, _PADDING)
        return (
            span.text if size == len(span.text) == 1 else ("0" if span.kind in (Kind.NUMBER, Kind.NOUN) else " ") * size
        )

    return replaced(line, [Span(span.start, span.end, shape(span), span.kind) for span in spans], 0, len(line))


def _formulas(shape: str, words: Container[str]) -> Iterator[tuple[int, int, Kind]]:
    def is_word(run: str) -> bool:
        is_common = run.lower() in words and (len(run) > 2 or (len(run) == 2 and run.islower()))
        return is_common or bool(regex.search(r"\p{L}\p{Ll}{2}|\p{Lo}", run))

    for token in _TOKEN.finditer(shape):
        if _OPEN in token[0] and _TAG.sub("", _ANY_SCRIPT.sub("", token[0])):
            text, runs = _TAG.sub("", token[0]), regex.findall(r"\p{L}+", token[0])
            is_formula = _VARIABLE.fullmatch(token[0]) if text.isalpha() else not any(map(is_word, runs))
            if is_formula and text.lower() not in words:
                yield *token.span(), Kind.NOUN if runs else Kind.NUMBER
                continue
        for script in _ON_A_WORD.finditer(shape, max(token.start() - 40, 0), token.end()):  # as a footnote's number
            if script.start() >= token.start() and not any(map(str.isalpha, script[0])):
                yield *script.span(), Kind.MARK

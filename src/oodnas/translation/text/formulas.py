"""Keeping lowered and raised text on its word, as in `H<sub>2</sub>O`, `10<sup>6</sup>` and `dog<sup>1</sup>`.

Most documents say which text is lowered, raised or in a symbol font. Other tags, such as XLIFF's, are judged by the
text in and around them.
"""

from bisect import bisect_left
from collections.abc import Container, Iterator

import regex

from oodnas.translation.text.spans import Kind, Span, spliced

# The patterns read a line's shape. There a tag is the sign of its role or its kind, and any other span is 0s or spaces.
_OPEN, _CLOSE, _SUB, _SUP, _SYMBOL, _PADDING = "\ufdd1\ufdd2\ufdd3\ufdd4\ufdd5\0"
SIGNS = {Kind.OPEN: _OPEN, Kind.CLOSE: _CLOSE, "sub": _SUB, "sup": _SUP, "symbol": _SYMBOL}
_OPENS, _CLOSES, _ANY_OPEN = f"(?:{_OPEN}{_PADDING}*+)", f"(?:{_CLOSE}{_PADDING}*+)", _OPEN + _SUB + _SUP
_BASE = r"[\p{Latin}\p{Greek}\p{Cyrillic}\p{M}\dµ]"
_MARKED = rf"{_SYMBOL}|[{_SUB}{_SUP}](?P<inside>(?:[^{_ANY_OPEN}{_CLOSE}]|[{_ANY_OPEN}](?&inside))*+{_CLOSE})"
_SCRIPT = rf"(?P<script>{_MARKED}|{_OPENS}(?:(?&script)|[^\s{_ANY_OPEN}{_CLOSE}]{{1,12}}+){_CLOSES})"
# Word ends the formatting of the surrounding text before a script, and begins it again afterwards.
_BETWEEN_RUNS = rf"{_CLOSES}{{1,3}}+(?&script){_OPENS}{{1,3}}+"
_AMOUNT = rf"\d++\p{{Zs}}(?=\p{{Ll}}{{1,2}}{_OPEN})|(?<!\S)\d(?:[.,]?\d)*+\p{{Zs}}(?={_BASE}*+[{_SUB}{_SUP}{_SYMBOL}])"
_BRACKET = rf"\)(?=[{_OPEN}{_SUB}])|\((?={_BASE}{{1,9}}\)[{_OPEN}{_SUB}])"  # as in Ca(OH)₂
_TOKEN = regex.compile(rf"(?:{_AMOUNT})?(?P<body>(?:{_BASE}++|(?<={_BASE})(?:{_BETWEEN_RUNS}|{_BRACKET})|{_SCRIPT})++)")
_ANY_SCRIPT, _MARKED_SCRIPT = regex.compile(_SCRIPT), regex.compile(_MARKED)
_ON_A_WORD = regex.compile(rf"(?<=\p{{LC}}{_CLOSES}{{0,3}}){_SCRIPT}")
_TAG = regex.compile(f"[{_OPEN}{_CLOSE}]{_PADDING}*+")
_VARIABLE = regex.compile(rf"\p{{L}}{_CLOSES}*+{_OPENS}++\p{{L}}{{1,4}}{_CLOSES}++{_OPENS}*+\p{{Lu}}?")  # V<i>max</i>
_WORD = regex.compile(r"[\p{L}\p{M}]{3,}|[aeiou]\p{Ll}|\p{L}[aeiouy]")  # unlike the H of H₂O and the km of km²


def find_formulas(shape: str, words: Container[str] = ()) -> Iterator[tuple[int, int, Kind]]:
    """Yield the start, end and kind of each formula. A script that is part of none, as a note's number, is a MARK."""
    for token in _TOKEN.finditer(shape):
        if _CLOSE not in token[0] and _SYMBOL not in token[0]:
            continue
        if sum(map(token[0].count, _ANY_OPEN)) == token[0].count(_CLOSE) and _is_formula(token, words):
            yield *token.span(), Kind.NOUN if any(map(str.isalpha, token[0])) else Kind.NUMBER
        elif marked := list(_MARKED_SCRIPT.finditer(shape, *token.span())):
            yield from ((*script.span(), Kind.MARK) for script in marked if not _WORD.search(script[0]))
        else:
            for script in _ON_A_WORD.finditer(shape, max(token.start() - 40, 0), token.end()):
                if script.start() >= token.start() and not any(map(str.isalpha, script[0])):
                    yield *script.span(), Kind.MARK


def _is_formula(token: regex.Match[str], words: Container[str]) -> bool:
    """A formula has a script and something to carry it, and no word in any alphabet."""
    if marked := [script[0] for script in _MARKED_SCRIPT.finditer(token[0])]:
        body = _MARKED_SCRIPT.sub(lambda script: script[0][0], token["body"])
        bases = regex.findall(rf"({_BASE}+(?:\({_BASE}+\))?)({_SUB}?)", body)
        # Letters before a subscript are no word, as in NaHCO₃. Nor are capitals after one, as in CH₃COOH.
        has_words = any(_WORD.fullmatch(base) and not (sub or (base.isupper() and _SUB in body)) for base, sub in bases)
        holds_prose = any(" " in script[1:-1].strip() and _WORD.search(script) for script in marked)
        return bool(bases) and not (has_words or holds_prose or regex.search(r"\p{Lo}", body))
    text, runs = _TAG.sub("", token[0]), regex.findall(r"\p{L}+", token[0])
    if text.lower() in words or not _TAG.sub("", _ANY_SCRIPT.sub("", token[0])):
        return False
    common = (run for run in runs if run.lower() in words and (len(run) > 2 or (len(run) == 2 and run.islower())))
    has_words = any(common) or bool(regex.search(r"\p{L}\p{Ll}{2}|\p{Lo}", token[0]))
    return bool(_VARIABLE.fullmatch(token[0])) if text.isalpha() else not has_words


def with_formulas(line: str, spans: list[Span], words: Container[str]) -> list[Span]:
    """Return `spans` with each formula as one span, tags and all. `words` are the language's common words."""
    if not any(map(_is_tag, spans)):
        return spans
    shape = "".join(spliced(line, ((span.start, span.end, _shape(span)) for span in spans)))
    starts, result, done = [span.start for span in spans], [], 0
    for start, end, kind in find_formulas(shape, words):
        first, last = bisect_left(starts, start), bisect_left(starts, end)
        text = "".join(spliced(line[start:end], ((s.start - start, s.end - start, s.text) for s in spans[first:last])))
        result += [*spans[done:first], Span(start, end, text, kind, any(s.keeps_order for s in spans[first:last]))]
        done = last
    return result + spans[done:]


def _is_tag(span: Span) -> bool:
    return span.kind in SIGNS and len(span.text) > 2


def _shape(span: Span) -> str:
    size = span.end - span.start
    if _is_tag(span):
        return SIGNS[span.kind].ljust(size, _PADDING)
    return span.text if size == len(span.text) == 1 else ("0" if span.kind in (Kind.NUMBER, Kind.NOUN) else " ") * size

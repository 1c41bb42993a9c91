"""Finding the stretches of a text that are not language: addresses, identifiers, placeholders, tags and numbers."""

import unicodedata
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from enum import Enum
from functools import partial
from typing import TypeVar

import regex

from oodnas.corpora.languages import standard_code
from oodnas.corpora.text import UNSPACED
from oodnas.translation.text import placeholders

T = TypeVar("T")


class Kind(Enum):
    # The model reads a slot in place of each of these.
    NUMBER = "number"
    NOUN = "noun"  # it stands in the sentence as a name would
    MARK = "mark"  # it has no part in the grammar, as an emoji has none
    # These are layout. The model does not see them, and they are put back into its translation.
    OPEN = "open"  # with its CLOSE, it encloses some words, as <b> and </b> do
    CLOSE = "close"
    ANCHOR = "anchor"  # it takes no room, and stays about where it was, as a bookmark does
    WRAP = "wrap"  # a line break inside a sentence, which reads as a space
    BREAK = "break"  # it ends a sentence, as </li> does


@dataclass(frozen=True)
class Span:
    start: int
    end: int
    text: str  # what the translation must hold
    kind: Kind
    keeps_order: bool = False  # among the others that do: "%s %d" cannot swap


LETTER = rf"[[\p{{L}}\p{{M}}\d]--[{UNSPACED}]]"  # or a digit, in a script that has spaces. It needs regex.VERSION1
_URL_REST = r"""(?:[^\s<>"()。，、！？]|\([^\s<>"()]*+\))*(?<![.,;:!?'\]»”’…])"""
_ADDRESS = (
    rf"(?<![A-Za-z])(?:[A-Za-z][A-Za-z+]{{1,15}}://|(?i:www\.|mailto:))(?=[^\s<>]){_URL_REST}",
    r"(?<![\w.+@-])@?(?:\w{1,2}')?[\w.+-]{1,64}+@[\w-]++(?:\.[\w-]++)+",
    r"(?<!\w)[A-Z]:(?:\\[\w.()-]++(?: [\w.()-]++){0,3}(?=\\))*(?:\\[\w.-]*\w|\\)",
    r"(?<![\w&])[@#]\p{L}\w*+(?:[.-]\w++)*+#?",
)
_CODE = (
    r"<(?P<element>code|kbd|pre|samp|tt|var|script|style)(?:\s[^<>]{0,1000}+)?>.{1,5000}?</(?P=element)>",
    r"(?<!`)(?P<ticks>`{1,3})(?!`).{1,500}?(?<!`)(?P=ticks)(?!`)_{0,2}",
    r"<[a-z]{2,10}:[^\s<>]{1,2000}+>|<[\w.+-]{1,64}+@[\w.-]{1,200}+>",
    r"<\?(?:php|=).{1,500}?\?>|<%=.{1,500}?%>",
)
_LINK_TARGET = r"""\((?:[^\s()]|\([^\s()]*+\)){1,1000}+(?: +(?:"[^"]*+"|'[^']*+'))?\)|\[[^\[\]\n]{0,200}+\]"""
_TAG = (
    r"""</?(?:[A-Za-z][\w:.-]*+(?:\s(?:"[^"]{0,1000}+"|'[^']{0,1000}+'|[^<>]){0,1000}+)?|\d{1,3})/?>""",
    r"<[!?%][^<>]{1,1000}+>",
    r"\[/?(?:[bius]|url|img|code|quote|color|size)(?:=[^\]\s]{1,500})?\]",
    rf"!?\[(?!\^)(?=[^\[\]]{{1,300}}+\](?:{_LINK_TARGET}))|\](?!\[\^)(?:{_LINK_TARGET})",  # a Markdown link's two ends
)
_SYMBOL = (
    r"(?=[\p{Extended_Pictographic}\p{Emoji_Modifier}\p{So}\p{Co}--°]|[#*\d]\ufe0f?\u20e3)\X",
    r"(?<![\w:]):(?:[a-z][a-z\d_-]{1,40}+|[+-]1):(?![\w`])",  # an emoji by its name
    r"""(?<!\S)\\[*_`\[\]()<>|~"']|\\[*_`\[\]()<>|~"'!](?![\w\\]|\.\w)""",  # an escaped sign at either end of a word
    r"[\0-\x08\x0e-\x1b\x7f-\x84\x86-\x9f\ud800-\udfff]",
    r"&(?:[A-Za-z]{2,30}|#\d{1,7}|#x[\dA-Fa-f]{1,6});|(?<!\\\S*)\\[nrt](?!\w*\\[^nrt])|\[(?:[\^!]\w{1,40}+|\d{1,3})\]",
)
# Text with a syntax of its own, by the name of its group. Where two begin at one place, the earlier wins.
_SYNTAX = {
    "code": (_CODE, Kind.NOUN, False),
    "tag": (_TAG, Kind.MARK, True),
    "symbol": (_SYMBOL, Kind.MARK, False),
    "named": ((placeholders.NAMED,), Kind.NOUN, False),
    "anonymous": ((placeholders.ANONYMOUS,), Kind.NOUN, True),
    "other": ((r"%%|(?<![\w\\])\\[#@$%&]\w*+", *_ADDRESS), Kind.NOUN, False),
}
_ANY_SYNTAX = regex.compile(
    "|".join(f"(?P<{name}>{'|'.join(patterns)})" for name, (patterns, *_) in _SYNTAX.items()), regex.VERSION1
)
_PREVIOUS_ARGUMENT = regex.compile(placeholders.PREVIOUS_ARGUMENT)
# Each of those holds one of these signs. Most sentences have none, which is much faster to find out.
_SIGN_OF_SYNTAX = regex.compile(
    r"[<`%${\[\]@#&\\\u20e3\p{C}\p{So}\p{Extended_Pictographic}\p{Emoji_Modifier}]|:\S|[wW]\."
)

# Any other token is technical if it has one of these signs, which words lack.
_LONGEST_WORD = 120  # characters
_PLAIN_WORDS = r"(?:[A-Za-z]++ )++(*SKIP)(*FAIL)"  # they are passed over in one go
_TOKEN = regex.compile(_PLAIN_WORDS + r"|(?:[-\p{Latin}\p{Cyrillic}\p{Greek}\p{M}\d₀-₉_.:?/\\@#$&*+=~^]|\(\))++")
_ENDS_OF_A_TOKEN = regex.compile(
    r"^(?:\.{3,}|\*+(?![./]))|(?:(?<=[A-Z\d])(?:-\p{L}\p{Ll}{3,})++)?(?:[-.:?]|(?<![./])\*)*$"
)
_EMPHASIS_BEGINS = regex.compile(r"(?<![^\s(\"“])\*+\p{L}")
# A hyphen that begins a sentence is a dash, not an option, if a word follows it: "-A dog runs." and "-no, thanks".
_DASH = regex.compile(
    r"(?<=^[^\p{L}\d]{0,40}|\n|[\p{Sentence_Terminal}…][\"”»)]?\s{1,9})"
    r"-(?![B-DF-HJ-NP-TV-XZ]\b|[a-z]\b|[b-df-hj-np-tv-xz]+\b)\p{L}++(?=['’]\p{L}|,? [^ -]|[.!?…]|\s*$)"
)
_TECHNICAL = regex.compile(
    r"""
      [A-Za-z]:?\d | [A-Z]-\d | \d[Ee][-+]\d                    # MP3, host:80, COVID-19, 1e-3
    | ^(?!(?:\p{L}{1,2}\.)+\p{L}{0,2}$)                         # notes.odt, but not "e.g." or "runs.The"
      .*? (?:\w\.(?!\p{Lu}\p{Ll}|\p{Lu}$)\p{L} | \p{L}\.\d)
    | ^\.\p{Ll} | \*[./] | [./]\* | \\ | ^[~.]*/\.?\w                                 # files and their patterns
    | \w/.*/ | \p{L}{3}/\d | ^[b-df-hj-np-tv-xz]{3,}/\w         # photos/2024 and src/main, but not and/or
    | \p{L}(?:[₀-₉]|~\d+~)                                      # H₂O, H~2~O
    | ^--\p{Ll} | ^-(?:\p{Ll}{1,4}|\p{Lu})$                     # options
    | ^(?!\p{Lu}\p{Ll}*_\p{Ll}+$) .*? [^\W_]{2}_+[^\W_] | \w_\w+_\w | ^__\w      # snake_case, but not the menu's Sa_ve
    | \w(?:=|::|@|\^)\S | \(\) | \p{L}(?:\+\+|\#) | \p{Lu}&\p{Lu}
    | ^(?i:ctrl|strg|alt|shift|cmd|win)\+\w                     # keys
    """,
    regex.VERBOSE,
)
_CAMEL_CASE = regex.compile(r"(?<![\p{L}\p{M}])(?:[a-z]{3,}|[A-Z][a-z]+|[ie](?=[A-Z][a-z]))(?:[A-Z][a-z]*+)++(?!\p{L})")
# These languages write words such as isiZulu, which are no identifiers.
_CAPITALS_IN_WORDS = ("ga", "gd", "nd", "nr", "ss", "xh", "zu", "sn", "lg", "rw")

_CURRENCY = "(?:USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|BRL|RUB|NGN|GHS|KES|TZS|UGX|ETB|XOF|XAF|ZAR)"
_DIGITS = (
    r"\d{1,3}(?: \d{3,4}(?!\d))++(?:[.,]\d++)?|\d['′]\d\d?[\"″]|"
    r"[\d\p{No}]++(?:[-–.,:/]\d++|[\u00a0\u202f'’]\d{3}(?!\d))*+"
)
_SIGN = rf"(?:(?<![\w.)-])[-+−±#])?(?:\b{_CURRENCY}\p{{Zs}}?|(?:\b[A-Z]{{1,3}})?\p{{Sc}}\p{{Zs}}?)?(?:(?<![\w.])\.)?"
_UNIT = (
    rf"\p{{Zs}}?(?:\p{{Sc}}(?!\d)|[%‰]|°[CF]?(?!\p{{L}})|{_CURRENCY}\b"
    r"|[a-zA-Z]{1,4}/[a-zA-Z]{1,3}\b[²³]?|[a-zµ]{1,2}[²³])"
)
_NUMBER = regex.compile(rf"(?=[-+−±#.A-Z\p{{Sc}}\d\p{{No}}]){_SIGN}(?:{_DIGITS})(?:{_UNIT})?")
_LONE_SYMBOL = regex.compile(r"(?<![^\s(\[])[\p{Sm}*^/\\]++(?![^\s)\]])|;;")

_JOINING = regex.compile(r"[^\p{L}\s]*")
_OF_A_SCRIPT = regex.compile(r"[\p{L}--\p{Common}--\p{Inherited}]", regex.VERSION1)
_LATIN = regex.compile(r"\p{Latin}")


def find_spans(text: str) -> list[Span]:
    """Return the spans in the text's order. Each finder sees only what the earlier ones have left."""
    spans: list[Span] = []
    numbers, symbols = partial(spans_of, _NUMBER, Kind.NUMBER), partial(spans_of, _LONE_SYMBOL, Kind.MARK)
    for find in (_with_syntax, _technical_tokens, numbers, symbols):
        if found := list(find(text)):
            spans += found
            text = blanked(text, found)
    return sorted(spans, key=lambda span: span.start)


def spans_of(pattern: regex.Pattern[str], kind: Kind, text: str) -> Iterator[Span]:
    return (Span(*found.span(), found[0], kind) for found in pattern.finditer(text))


def spliced(text: str, edits: Iterable[tuple[int, int, T]]) -> Iterator[str | T]:
    """Yield the parts of `text`, with each (start, end, replacement) applied. The edits come in order."""
    done = 0
    for start, end, replacement in edits:
        yield from (text[done:start], replacement)
        done = end
    yield text[done:]


def blanked(text: str, spans: Iterable[Span], filler: str = "\n") -> str:
    """Return `text` with `filler` for each character of these spans, which come in order."""
    return "".join(spliced(text, ((span.start, span.end, filler * (span.end - span.start)) for span in spans)))


def _with_syntax(text: str) -> Iterator[Span]:
    if not _SIGN_OF_SYNTAX.search(text):
        return
    none_may_move = bool(_PREVIOUS_ARGUMENT.search(text))
    for found in _ANY_SYNTAX.finditer(text):
        _, kind, keeps_order = next(entry for name, entry in _SYNTAX.items() if found[name] is not None)
        yield Span(*found.span(), found[0], kind, keeps_order or (none_may_move and found["named"] is not None))


def _technical_tokens(text: str) -> list[Span]:
    """Tokens in a row, as in `ls -l *.txt`, are one span, so that they keep their order."""
    spans: list[Span] = []
    emphasis = _EMPHASIS_BEGINS.search(text)
    for found in _TOKEN.finditer(text):
        if found[0].isalpha() or not any(map(str.isalpha, found[0])):
            continue
        token = found[0].rstrip("*") if emphasis and emphasis.start() <= found.start() else found[0]  # as in *Stop.*
        token = _ENDS_OF_A_TOKEN.sub("", token) if len(token) < _LONGEST_WORD else token
        if token[1:].isalpha() and _DASH.match(text, found.start()):
            continue
        if len(token) >= _LONGEST_WORD or _TECHNICAL.search(token):
            start = found.start() + found[0].index(token)
            end = start + len(token)
            if spans and text[spans[-1].end : start] == " ":
                start = spans.pop().start
            spans.append(Span(start, end, text[start:end], Kind.NOUN))
    return spans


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
            result[-1] = Span(last.start, span.end, whole, kind, last.keeps_order or span.keeps_order)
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


class SpanFinder:
    """Finds the spans that depend on the model. `pieces` is its vocabulary, without the special and byte pieces."""

    def __init__(self, pieces: Iterable[str], language: str) -> None:
        self.known = set(_scripts("".join(pieces)).values())
        self.has_camel_case = standard_code(language) not in _CAPITALS_IN_WORDS

    def find(self, text: str) -> list[Span]:
        return without_overlaps(find_spans(text), self.scripts(text))

    def names(self, text: str) -> Iterable[Span]:
        return spans_of(_CAMEL_CASE, Kind.NOUN, text) if self.has_camel_case else ()

    def scripts(self, text: str) -> Iterator[Span]:
        """Yield each run of words in scripts that the model never saw, and so can only copy."""
        if letters := "".join(letter for letter, script in _scripts(text).items() if script not in self.known):
            word = rf"[{letters}][{letters}\p{{M}}\p{{Lm}}\u200c\u200d]*+"
            yield from spans_of(regex.compile(rf"{word}(?:[ ,・-]++{word})*+"), Kind.NOUN, text)

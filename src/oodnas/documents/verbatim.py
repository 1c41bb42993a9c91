"""What HTML and Markdown both hold among their words and must keep as typed: templates, formulas and escapes."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator

import regex

from oodnas.documents.segments import Code
from oodnas.translation.text.spans import Kind, Span, find_spans, spliced, without_overlaps

_BEGINS = r"\{(?:%-?|\{[<%])\s*+"
# A pair of template tags whose content is no prose, as in {% highlight c %} and {{< mermaid >}}.
CODE_BLOCK = (
    rf"{_BEGINS}(?P<block>highlight|code(?:[-_]?block)?|sourcecode|prism|terminal|mermaid|plantuml|graphviz|chart|"
    r"math(?:jax)?|katex|latex|(?:java)?script|style(?:sheet)?|schema|comment)(?![\w-])"
    rf"(?:(?!{_BEGINS}(?P=block)\b).)*?{_BEGINS}(?:end|/\s*+)(?P=block)[-\s>%]*+\}}\}}?"
)
# The tags of Jinja, Liquid, Hugo, Vue, ERB and PHP. Some stand for a value, and the others are statements.
TEMPLATE = regex.compile(
    rf"(?s){CODE_BLOCK}|\{{\{{(?:(?!</|\{{\{{).){{1,500}}?\}}\}}|\{{%(?:(?!</|\{{%).){{1,500}}?%\}}"
    r"|\{#\s(?:(?!\{#).){1,5000}?#\}|<%(?:(?!<%).){1,5000}?%>|<\?(?:php|=)(?:(?!<\?).){1,5000}?\?>"
)
_VALUE = regex.compile(r"\{\{(?!\s*(?:[#/]|else\b))|<[%?]=|<\?php\s+echo\b")
_SHORTCODE = regex.compile(r"\{\{[<%]\s*(/?)\s*([\w./-]+)")
_STRING = regex.compile(r"""(?|"([^"\n]*+)"|'([^'\n]*+)'|\}`([^`<]*+)<)""")  # the last is MyST's {ref}`Red dog <dogs>`
_PROSE = regex.compile(r"\p{Lu}[\p{L}\p{M}'’]*+,? \p{L}{2}")  # unlike a path, a key or a list of classes
# Words alone between \( and \) are no formula: some writers of Markdown escape every bracket.
FORMULA = regex.compile(
    r"(?s)\$\$[^$]{1,2000}+\$\$|\$(?![\s\d])[^$`\n]{1,500}+(?<![\s(\\])\$(?!\w)|\$\d[^\s$`]{0,200}+(?<=[\w})])\$(?!\w)"
    r"|\\[(\[](?!(?=[^\\]{0,500}?\p{L}{2})[\p{L}\p{M}\d\s.,;:!?'’\"-]{1,500}+\\[)\]])(?:(?!\\[(\[]).){1,2000}?\\[)\]](?!\()"
    r"|\\begin\{(?P<name>\w+\*?)\}(?:(?!\\begin\{(?P=name)\}).){1,5000}?\\end\{(?P=name)\}"
)
_MAY_BE_SYNTAX = regex.compile(r"[#$%*+/=@\\^_`{|}~]|[\[\]]&")  # unlike the punctuation of prose, or Markdown's \[


def template_code(tag: str) -> Code:
    if shortcode := _SHORTCODE.match(tag):
        return Code(Kind.CLOSE if shortcode[1] else Kind.OPEN, tag, shortcode[2], alone=Kind.NOUN)
    return Code(Kind.NOUN if _VALUE.match(tag) else Kind.BREAK, tag)


def quoted_prose(tag: str) -> str:
    """Return the prose in a tag such as `{% trans "Red dog" %}`. It may be a key too, so it is not translated."""
    is_tag = tag.startswith("{") and not tag.startswith("{#") and not regex.match(f"(?s){CODE_BLOCK}", tag)
    return " ".join(found[1] for found in _STRING.finditer(tag) if _PROSE.match(found[1])) if is_tag else ""


def with_escapes_kept(parts: Iterable[tuple[str, str]]) -> Iterator[str | Code]:
    r"""Return the text of (text, spelling) pairs. What is escaped, as in `\@bob`, is a code with its spelling."""
    text, spellings, escaped = "", list[str](), list[int]()
    for own, spelling in parts:
        if own != spelling and own.isascii() and len(own) == 1 and not (own.isalnum() or own.isspace()):
            escaped.append(len(text))
        spellings += own if own == spelling else [spelling, *[""] * (len(own) - 1)][: len(own)]
        text += own

    def has_escapes(span: Span) -> bool:
        inside = escaped[bisect_left(escaped, span.start) : bisect_left(escaped, span.end)]
        return any(text[at] not in "&<>\"'" for at in inside)  # any writer may escape these, so they prove nothing

    def code(span: Span) -> Code:
        return Code(Kind.NOUN if span.kind is Kind.NUMBER else span.kind, "".join(spellings[span.start : span.end]))

    signs = (Span(at, at + 1, "", Kind.MARK) for at in escaped if _MAY_BE_SYNTAX.match(text[at] + spellings[at]))
    kept = without_overlaps(filter(has_escapes, find_spans(text)), signs) if escaped else []
    return spliced(text, ((span.start, span.end, code(span)) for span in kept))

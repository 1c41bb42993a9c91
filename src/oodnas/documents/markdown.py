"""Markdown: CommonMark with GitHub's tables. Only the text of each block is replaced, in the file's own lines."""

from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import regex
from markdown_it import MarkdownIt, rules_inline
from markdown_it.rules_block import StateBlock
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token

from oodnas.documents.html import begins_verbatim_words, html_pieces, kind_of_tag
from oodnas.documents.segments import Code, Content, Piece, TextDocument
from oodnas.text.spans import Kind

Rule = Callable[[StateInline, bool], bool]

_FRONT_MATTER = regex.compile(
    r"(?s)(---|\+\+\+)[ \t]*\n(?:(?!\s*\n)|(?=\s*+[\w-]+ *[:=])).*?\n(?:\1|\.\.\.)[ \t]*(?:\n|$)"
)
_NOT_PROSE = regex.compile(
    r""":::.*\n  |\{%|\{\{<|import .* from ["']|export (?:const|default) """
)  # of other dialects
# What else those add. A line may begin with a task's box, a footnote's label, an alert, a container or a definition.
_LINE_MARK = regex.compile(r"\[[ xX]\](?= )|\[\^[^\]\s]++\]:|\[!\w++\][+-]?(?![(\[])|(?::::|!!! ).*|:(?= )")
_VERBATIM = regex.compile(  # formulas, wiki links and a template's values
    r"\$\$[^$]{1,2000}+\$\$|\$(?![\s\d])[^$`\n]{1,500}+(?<![\s(])\$(?!\w)"
    r"|\[\[[^\[\]\n]{1,200}+\]\](?![(\[])|\{\{[^{}\n]{1,500}+\}\}"
)
_ADDRESS = regex.compile(r"""://(?:[^\s<>()\[\]`"。，、！？]|\([^\s()]*+\)){1,2000}(?<![.,:;!?*_~'»”’…])""")
_TEMPLATED_TARGET = regex.compile(r"\]\(\{[{%][^()\n]{1,500}[}%]\}")  # as in Jekyll's [a]({{ site.url }}/a)
_HIDDEN_SPACE = "\ufdd0"  # in such a target, which a space would end
_HEADING_ID = regex.compile(r"\s*\{[:#.][^{}]*\}$")
_TAG = regex.compile(r"<(/?)([A-Za-z][\w-]*)")
_ALWAYS_SPECIAL = regex.compile(r"\\(?=[[:punct:]]|$)|&(?=#?\w+;)")
_SPECIAL = regex.compile(r"[\\`*_\[\]<~&]|\$(?!\d)")
_ESCAPE = regex.compile(r"\\[`*_\[\]<~]")  # an author who escaped these may have a stricter parser
_STARTS_A_BLOCK = regex.compile(
    r"(?m)^(?:\d{1,9}\K(?=[.)](?:\s|$))|(?=[-+*](?:\s|$)|#{1,6}(?:\s|$)|>|[-=]+\s*$|```|~~~))"
)


def _remembering(rule: Rule) -> Rule:
    """The parser keeps no trace of how inline markup was spelled, so note it on the rule's last token."""

    def remember(state: StateInline, silent: bool) -> bool:
        start, count = state.pos, len(state.tokens)
        if (matched := rule(state, silent)) and not silent and len(state.tokens) > count:
            token = state.tokens[-1]
            token.meta["raw"] = state.src[start : state.pos]
            if rule in (rules_inline.link, rules_inline.image):
                start += rule is rules_inline.image
                end = state.md.helpers.parseLinkLabel(state, start, rule is rules_inline.link)
                label, tail = state.src[start + 1 : end], state.src[end : state.pos]
                # A link whose text is its own label needs that label once the text is translated.
                token.meta |= {"label": label, "tail": f"][{label}]" if tail in ("]", "][]") else tail}
        return matched

    return remember


def _dialect(state: StateInline, silent: bool) -> bool:
    """Keep what other dialects add, which CommonMark would take for text."""
    if silent:  # the parser is only looking for the end of a link's text
        return False
    begins_line = not state.pos or (not state.pending and state.tokens and state.tokens[-1].type.endswith("break"))
    mark = _LINE_MARK.match(state.src, state.pos, state.posMax) if begins_line else None
    if not (found := mark or _VERBATIM.match(state.src, state.pos, state.posMax)):
        return False
    state.push("line_mark" if mark else "verbatim", "", 0).meta["raw"] = found[0]
    state.pos = found.end()
    return True


def _address(state: StateInline, silent: bool) -> bool:
    """GitHub makes a link of a bare address, so `/__init__.py` in one is no emphasis."""
    found = None if silent else _ADDRESS.match(state.src, state.pos, state.posMax)
    if not (found and state.pending.endswith(("http", "https"))):
        return False
    state.pending, *scheme = state.pending.rpartition("http")
    state.push("verbatim", "", 0).meta["raw"] = "".join(scheme) + found[0]
    state.pos = found.end()
    return True


def _formula(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    """Pass over the lines between two `$$`, which may look like any other block."""

    def line(number: int) -> str:
        return state.src[state.bMarks[number] : state.eMarks[number]].strip()

    if not line(start).startswith("$$") or line(start).count("$$") > 1:
        return False
    last = next((number for number in range(start + 1, end) if "$$" in line(number)), None)
    if last is None or "$$" not in (line(last)[:2], line(last)[-2:]):
        return False
    if not silent:
        state.line = last + 1
    return True


def _parser() -> MarkdownIt:
    parser = MarkdownIt("commonmark", {"maxNesting": 100}).enable(["table", "strikethrough"])
    for name in ("backticks", "link", "image", "autolink", "newline", "escape"):
        parser.inline.ruler.at(name, _remembering(getattr(rules_inline, name.removesuffix("s"))))
    parser.inline.ruler.after("text", "dialect", _dialect)
    parser.inline.ruler.after("text", "address", _address)
    parser.block.ruler.before("fence", "formula", _formula, {"alt": ["paragraph"]})
    return parser


class Markdown(TextDocument):
    def read(self) -> None:
        whole = self.text().replace("\r", "\n")
        whole = _TEMPLATED_TARGET.sub(lambda target: target[0].replace(" ", _HIDDEN_SPACE), whole)
        done = found.end() if (found := _FRONT_MATTER.match(whole)) else 0
        self._parser = _parser()
        self._definitions: dict[str, Any] = {}
        starts = [done, *(end.end() for end in regex.compile("\n").finditer(whole, done)), len(whole)]
        self.pieces, is_cell = [whole[:done]], False
        for token in self._parser.parse(whole[done:], self._definitions):
            is_cell = token.type in ("th_open", "td_open") or (is_cell and token.type == "inline")
            if token.type not in ("inline", "html_block") or not token.map or _NOT_PROSE.match(token.content):
                continue
            lines = (token.content.replace("|", "\\|") if is_cell else token.content).rstrip("\n").split("\n")
            if not (places := _find_lines(whole, lines, max(done, starts[token.map[0]]), starts[token.map[1]])):
                self.leave(token.content, whole.count("\n", 0, starts[0]) + token.map[0] + 1)
                continue
            start, end = places[0][0], places[-1][1]
            margins = [whole[whole.rfind("\n", 0, place) + 1 : place] for place, _ in places[1:]]
            line_end = "\n" + min(margins, key=len, default="")
            if token.type == "inline":
                write = partial(self._write, token, line_end, is_cell, "#" in whole[starts[token.map[0]] : start])
                count = len(self.segments)
                passage = self.passage(self._content(token), write, whole[start:end])
                if not passage.segment.has_text and len(self.segments) > count:  # its only text describes an image
                    passage.segment.translation = passage.segment.source
                own: list[Piece] = [passage]
            else:  # in a quotation, each line's > would be taken for text
                own = [whole[start:end]] if "".join(margins).strip() else html_pieces(self, whole[start:end])
            self.pieces += [whole[done:start], *own]
            done = end
        self.pieces.append(whole[done:])

    def encode(self, text: str) -> bytes:
        return super().encode(text.replace(_HIDDEN_SPACE, " "))

    def _content(self, block: Token) -> Content:
        content = list(self._parts(iter(block.children or ())))
        if content and isinstance(content[-1], str) and (found := _HEADING_ID.search(content[-1])):
            content[-1:] = [content[-1][: found.start()], Code(Kind.BREAK, found[0])]
        return content

    def _parts(self, tokens: Iterator[Token]) -> Iterator[str | Code]:
        for token in tokens:
            tag = _TAG.match(token.content) if token.type == "html_inline" else None
            if token.type == "text":
                yield token.content
            elif token.type in ("softbreak", "hardbreak"):
                hard = "\\\n" if token.meta["raw"].startswith("\\") else "  \n"
                yield Code(Kind.WRAP, "\n") if token.type == "softbreak" else Code(Kind.BREAK, hard)
            elif token.type == "link_open":
                yield from self._link(token, tokens)
            elif token.type == "image":
                yield Code(Kind.ANCHOR, self._image(token))
            elif token.nesting:
                yield Code(Kind.OPEN if token.nesting > 0 else Kind.CLOSE, token.markup, token.tag)
            elif tag and begins_verbatim_words(token.content):
                inside, last = _until(tokens, partial(_is_end_tag, tag[2]))
                yield Code(
                    Kind.NOUN, token.content + self.written(list(self._parts(iter(inside))), _escaped) + last.content
                )
            elif token.type == "html_inline":
                kind = kind_of_tag(tag[2].lower(), bool(tag[1])) if tag else Kind.ANCHOR
                yield Code(kind or Kind.BREAK, html_pieces(self, token.content), tag[2].lower() if tag else "")
            else:
                yield Code(Kind.BREAK if token.type == "line_mark" else Kind.NOUN, token.meta["raw"])

    def _link(self, opening: Token, tokens: Iterator[Token]) -> Iterator[str | Code]:
        inside, closing = _until(tokens, lambda one: one.type == "link_close" and one.level == opening.level)
        if opening.markup == "autolink" or closing.meta["label"].startswith("^"):  # or a footnote
            yield Code(Kind.NOUN if opening.markup else Kind.ANCHOR, closing.meta["raw"])
        else:
            yield from (Code(Kind.OPEN, "[", "a"), *self._parts(iter(inside)))
            yield Code(Kind.CLOSE, closing.meta["tail"], "a")

    def _image(self, token: Token) -> list[Piece]:
        def write(alt: Content) -> str:
            return f"![{self.written(alt, _escaped)}{token.meta['tail']}"

        return [self.passage(list(self._parts(iter(token.children or ()))), write, token.meta["raw"])]

    def _write(self, block: Token, line_end: str, is_cell: bool, is_heading: bool, content: Content) -> str | None:
        """Escape as little as keeps the block's markup as it was. The parser itself is the judge of that."""
        starred = [
            Code(part.kind, part.value.replace("_", "*"))
            if isinstance(part, Code) and part.name in ("em", "strong")
            else part
            for part in content
        ]  # an underscore makes no emphasis inside a word, and so none in a script without spaces
        lightly = _escaped if _ESCAPE.search(block.content) else partial(_ALWAYS_SPECIAL.sub, r"\\\g<0>")
        for parts, escape in ((content, lightly), (starred, _escaped)):
            text = regex.sub(r"\n\s*(?=\n|$)", "", self.written(parts, escape))
            if _markup(self._parser.parseInline(text, self._definitions)[0]) == _markup(block):
                text = text.replace("|", "\\|") if is_cell else text if is_heading else _STARTS_A_BLOCK.sub(r"\\", text)
                return text.replace("\n", line_end)
        return None


def _find_lines(text: str, lines: list[str], start: int, end: int) -> list[tuple[int, int]] | None:
    """Return where each of a block's lines stands in the file, after the marks of its list or quotation."""
    places = []
    for line in map(str.strip, lines):
        if (start := text.find(line, start, end)) < 0:
            return None
        places.append((start, start := start + len(line)))
    return places


def _until(tokens: Iterator[Token], is_last: Callable[[Token], bool]) -> tuple[list[Token], Token]:
    inside: list[Token] = []
    for token in tokens:
        if is_last(token):
            return inside, token
        inside.append(token)
    return inside, Token("text", "", 0)


def _is_end_tag(name: str, token: Token) -> bool:
    return token.type == "html_inline" and token.content.lower().startswith(f"</{name.lower()}")


def _escaped(text: str) -> str:
    return _SPECIAL.sub(r"\\\g<0>", text)


def _markup(block: Token) -> Counter[tuple[object, ...]]:
    tokens = (token for token in block.children or () if token.type not in ("text", "softbreak"))
    return Counter((token.type, token.attrs.get("href"), token.attrs.get("src")) for token in tokens)

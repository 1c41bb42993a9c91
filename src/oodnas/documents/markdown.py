"""Markdown. Only the text of each block is replaced, in the file's own lines."""

from collections import Counter
from collections.abc import Callable
from functools import partial
from itertools import groupby
from typing import Any

import regex
from markdown_it.token import Token

from oodnas.documents.html import HtmlReader, kept_code, tag_code
from oodnas.documents.markdown_dialects import ATTRIBUTES, parser
from oodnas.documents.segments import Code, Content, Passage, Piece, TextDocument, each_text
from oodnas.documents.verbatim import quoted_prose, template_code, with_escapes_kept
from oodnas.translation.text.spans import Kind

_FRONT_MATTER = regex.compile(
    r"(?s)(---|\+\+\+)[ \t]*\n(?:(?!\s*\n)|(?=\s*+[\w-]+ *[:=])).*?\n(?:\1|\.\.\.)[ \t]*(?:\n|$)"
)
_PROSE_IN_FRONT_MATTER = regex.compile(r"(?m)^(?:title|subtitle|description|summary|excerpt) *[:=](.*(?:\n .*)*)")
_SCRIPT = regex.compile(r"""(?m)import .* from ["'].*["'];?$|export (?:const|default) """)  # in MDX
_TEMPLATED_TARGET = regex.compile(r"\]\(\{[{%][^()\n]{1,500}[}%]\}")  # as in Jekyll's [a]({{ site.url }}/a)
_HIDDEN_SPACE = "\ufdd0"  # in such a target, which a space would end
_ATTRIBUTES_BELOW = regex.compile(rf"[ \t]*\n[ \t>]*({ATTRIBUTES})")
_OPTS_OUT = regex.compile(r"""\.notranslate\b|\btranslate=["']?no\b|\blang=["']?([\w-]+)""")
_SPAN = regex.compile(r"(?r)\[[^\[\]]*\]\Z")  # Pandoc's, before its attributes
_KINDS = {"line_mark": Kind.BREAK, "note": Kind.ANCHOR}
_ALWAYS_SPECIAL = regex.compile(r"\\(?=[[:punct:]]|$)|&(?=#?\w+;)")
_SPECIAL = regex.compile(r"[\\`*_\[\]<~&]|\$(?!\d)")
_ESCAPE = regex.compile(r"\\[`*_\[\]<~]")  # an author who escaped these may have a stricter parser
_STARTS_A_BLOCK = regex.compile(
    r"(?m)^(?:\d{1,9}\K(?=[.)](?:\s|$))|(?=[-+*](?:\s|$)|#{1,6}(?:\s|$)|>|[-=]+\s*$|```|~~~|!!!|\?\?\?|:::|: ))"
)


class Markdown(TextDocument):
    def read(self) -> None:
        whole = self.text().replace("\r", "\n")
        whole = _TEMPLATED_TARGET.sub(lambda target: target[0].replace(" ", _HIDDEN_SPACE), whole)
        done = body = found.end() if (found := _FRONT_MATTER.match(whole)) else 0
        for field in _PROSE_IN_FRONT_MATTER.finditer(whole, 0, body):
            self.leave(field[1].strip("\"' "), whole.count("\n", 0, field.start()) + 1)
        self._parser, self._html = parser(), HtmlReader(self, whole)
        self._definitions: dict[str, Any] = {}
        starts = [body, *(end.end() for end in regex.compile("\n").finditer(whole, body)), len(whole)]
        self.pieces, is_cell, first_line = [whole[:body]], False, whole.count("\n", 0, body) + 1
        for token in self._parser.parse(whole[body:], self._definitions):
            is_cell = token.type in ("th_open", "td_open") or (is_cell and token.type == "inline")
            self._line = first_line + (token.map or [0])[0]
            if token.type == "marker":
                self.leave(quoted_prose(token.content), self._line)
            if token.type not in ("inline", "html_block") or not token.map or _SCRIPT.match(token.content):
                continue
            lines = (token.content.replace("|", "\\|") if is_cell else token.content).rstrip("\n").split("\n")
            start = max(done, starts[token.map[0]], body + token.meta.get("title_at", 0))
            if not (places := _find_lines(whole, lines, start, starts[max(token.map[1], token.map[0] + 1)])):
                self.leave(token.content, self._line)
                continue
            start, end = places[0][0], places[-1][1]
            margins = [whole[whole.rfind("\n", 0, place) + 1 : place] for place, _ in places[1:]]
            if token.type == "inline":
                is_heading = "title_at" in token.meta or "#" in whole[starts[token.map[0]] : start]
                write = partial(self._write, token, "\n" + min(margins, key=len, default=""), is_cell, is_heading)
                below = _ATTRIBUTES_BELOW.match(whole, end)
                own = [self._block(token, write, whole[start:end], below[1] if below else "")]
            elif "".join(margins).strip():
                own = [self._quoted_html(token.content, whole[starts[token.map[0]] : start], whole[start:end])]
            else:
                own = self._html.pieces(self._html.tokens(whole[start:end]))
            self.pieces += [whole[done:start], *own]
            done = end
        self.pieces.append(whole[done:])
        for definition in self._definitions.get("references", {}).values():
            self.leave(definition["title"], first_line + definition["map"][0])

    def encode(self, text: str) -> bytes:
        return super().encode(text.replace(_HIDDEN_SPACE, " "))

    def _block(self, block: Token, write: Callable[[Content], str | None], original: str, attributes: str) -> Piece:
        """Read the block as a `<p>`: the HTML around it may keep it, and tags that it leaves open end with it."""
        (paragraph,), tokens, count = self._html.tokens("<p>"), block.children or [], len(self.segments)
        ending = []
        if tokens and tokens[-1].type == "attributes" and not (tokens[1:] and tokens[-2].content.endswith("]")):
            tokens, attributes = tokens[:-1], tokens[-1].meta["raw"]
            ending = [Code(Kind.BREAK, attributes)]
        content = [] if paragraph.kept_as or self._opts_out(attributes) else [*self._content(tokens), *ending]
        del self._html.open[paragraph.depth :]
        passage = self.passage(content, write, original)
        if not passage.segment.has_text and len(self.segments) > count:  # its only text describes an image
            passage.segment.translation = passage.segment.source
        return passage

    def _quoted_html(self, text: str, margin: str, original: str) -> Passage:
        """The HTML is read without each line's >, which would be taken for text."""
        line_end = "\n" + regex.sub(r"[^>\s]", " ", margin).removesuffix(text[: len(text) - len(text.lstrip())])
        pieces = self._html.pieces(self._html.tokens(text.strip()))
        passage = self.passage([], lambda _: self.joined(pieces).replace("\n", line_end), original)
        passage.segment.translation = []
        return passage

    def _opts_out(self, attributes: str) -> bool:
        marks = _OPTS_OUT.finditer(attributes)
        is_marked = any(not mark[1] or self.is_foreign(mark[1]) for mark in marks)
        self.keeps_text |= is_marked
        return is_marked

    def _content(self, tokens: list[Token]) -> Content:
        """Return the tokens as text and codes. An element that is not translated is one code."""
        content: Content = []
        links, start = list[int](), None  # `start` is a kept element's tag and index
        runs = [list(run) for _, run in groupby(tokens, key=lambda token: token.type.startswith("text") or id(token))]
        for (token, *more), following in zip(runs, [*runs[1:], []], strict=False):
            raw, last = token.meta.get("raw", ""), content[-1] if content and isinstance(content[-1], str) else ""
            if token.type.startswith("text"):
                parts = [(one.content, one.content if one.type == "text" else one.markup) for one in (token, *more)]
                content += [Code(Kind.NOUN, "".join(own for _, own in parts))] if start else with_escapes_kept(parts)
            elif token.type == "html_inline":
                words = "".join(one.content for one in following if one.type.startswith("text"))
                tag = self._html.tokens(token.content, words)[0]
                if (tag.kept_as or self._html.kept_as) and not start:
                    start = tag, len(content)
                content.append(tag_code(tag, self._html.tag(tag)))
                if start and not self._html.kept_as:
                    pieces = [piece for code in content[start[1] :] if isinstance(code, Code) for piece in code.value]
                    is_whole = start[0].kind == "start" and len(self._html.open) == start[0].depth
                    content[start[1] :] = [kept_code(start[0], pieces) if is_whole else Code(Kind.BREAK, pieces)]
                    start = None
            elif token.type == "link_open":
                links.append(len(content))
                content.append(Code(Kind.OPEN, "[", "a"))
                self.leave(str(token.attrs.get("title", "")), self._line)
            elif token.type == "link_close" and (token.markup == "autolink" or self._opts_out(token.meta["tail"])):
                content[links.pop() :] = [Code(Kind.NOUN, raw)]
            elif token.type == "link_close":
                links.pop()
                content.append(Code(Kind.CLOSE, token.meta["tail"], "a"))
            elif token.type == "image":
                content.append(Code(Kind.ANCHOR, raw if start else self._image(token)))
            elif token.type == "attributes" and self._opts_out(raw) and (span := _SPAN.search(last)):
                content[-1:] = [span.string[: span.start()], Code(Kind.NOUN, span[0] + raw)]
            else:
                content.append(_code(token))
                self.leave("" if start else quoted_prose(raw), self._line)
        return [*content[: start[1]], Code(Kind.BREAK, parts=content[start[1] :])] if start else content

    def _image(self, token: Token) -> list[Piece]:
        def write(alt: Content) -> str:
            return f"![{self.written(alt, _escaped)}{token.meta['tail']}"

        self.leave(str(token.attrs.get("title", "")), self._line)
        passage = self.passage(self._content(token.children or []), write, token.meta["raw"])
        passage.segment.line = self._line
        return [passage]

    def _write(self, block: Token, line_end: str, is_cell: bool, is_heading: bool, content: Content) -> str | None:
        """Escape lightly, or else fully, so that the parser finds the same markup as in the source."""
        if "title_at" in block.meta:  # which may stand in quotes
            content = each_text(content, lambda text: [text.replace('"', "”")])
        lightly = _escaped if _ESCAPE.search(block.content) else partial(_ALWAYS_SPECIAL.sub, r"\\\g<0>")
        for parts, escape in ((content, lightly), (list(map(_starred, content)), _escaped)):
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


def _code(token: Token) -> Code:
    raw = token.meta.get("raw", "")
    if token.nesting:
        return Code(Kind.OPEN if token.nesting > 0 else Kind.CLOSE, token.markup, token.tag)
    if token.type.endswith("break"):
        return Code(Kind.WRAP, "\n") if token.type == "softbreak" else Code(Kind.BREAK, "  \n" if raw else "\\\n")
    return template_code(raw) if token.type == "template" else Code(_KINDS.get(token.type, Kind.NOUN), raw)


def _starred(part: str | Code) -> str | Code:
    """An underscore makes no emphasis inside a word, and so none in a script without spaces."""
    if isinstance(part, Code) and part.name and part.value in ("_", "__"):
        return Code(part.kind, "*" * len(part.value))
    return part


def _escaped(text: str) -> str:
    return _SPECIAL.sub(r"\\\g<0>", text)


def _markup(block: Token) -> Counter[tuple[object, ...]]:
    tokens = (token for token in block.children or () if not token.type.startswith(("text", "softbreak")))
    return Counter((token.type, token.attrs.get("href"), token.attrs.get("src")) for token in tokens)

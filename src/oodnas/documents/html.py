"""HTML. Python's parser finds the tags, and they are written back exactly as they were typed."""

import html
from collections.abc import Iterator
from dataclasses import dataclass, field
from html.parser import HTMLParser
from itertools import groupby

import regex

from oodnas.data.formats.lines import with_declared_encoding
from oodnas.data.languages import same_language, standard_code
from oodnas.documents.segments import Code, Content, Piece, TextDocument
from oodnas.text.spans import Kind

INLINE = {
    *("a", "abbr", "b", "bdi", "bdo", "big", "cite", "data", "del", "dfn", "em", "font", "i", "ins", "mark", "nobr"),
    *("q", "s", "small", "span", "strike", "strong", "sub", "sup", "time", "u"),
}
INLINE_VERBATIM = {"code", "kbd", "samp", "tt", "var", "math", "svg"}
_VERBATIM = {"script", "style", "pre", "textarea", *INLINE_VERBATIM}
_VOID = {"area", "base", "br", "col", "embed", "hr", "img", "input", "link", "meta", "source", "track", "wbr"}
_ENDED_BY_A_SIBLING = {
    "p": "p",
    "li": "li",
    "dt": "d",
    "dd": "d",
    "td": "cell",
    "th": "cell",
    "tr": "tr",
    "option": "option",
}
_TEXT_ATTRIBUTES = {"alt", "title", "placeholder", "aria-label", "label"}
_DESCRIBING_META = regex.compile(r"(?:og:|twitter:)?description|(?:og|twitter):title")
_ATTRIBUTE = regex.compile(r"""(?<=[\s"'/])([^\s/>="']++)(\s*+=\s*+)("[^"]*+"|'[^']*+'|[^\s>]++)""")
_SPACE = regex.compile(r"([ \t\f]*+\n[ \t\f\n]*+)")
_DEEPEST = 500  # open elements that an end tag looks through


@dataclass
class _Token:
    kind: str  # text, start, end or other
    name: str = ""  # a tag's, or the text itself
    attributes: dict[str, str | None] = field(default_factory=dict)
    raw: str = ""
    barred_by: "_Token | None" = None  # the start tag of the element that keeps it from being translated


class _Tokenizer(HTMLParser):
    def tokens(self, text: str) -> list[_Token]:
        self._line_starts = [0, *(found.end() for found in regex.finditer("\n", text))]
        self._found: list[tuple[int, _Token]] = [(0, _Token("other"))]
        self._open: list[_Token] = []
        self.feed(text)
        self.close()
        ends = [*(start for start, _ in self._found[1:]), len(text)]
        for (start, token), end in zip(self._found, ends, strict=True):
            token.raw = text[start:end]
        return [token for _, token in self._found if token.raw]

    def _add(self, token: _Token) -> _Token:
        line, column = self.getpos()
        token.barred_by = self._open[-1].barred_by if self._open else None
        self._found.append((self._line_starts[line - 1] + column, token))
        return token

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if self._open and _ENDED_BY_A_SIBLING.get(tag, "none") == _ENDED_BY_A_SIBLING.get(self._open[-1].name):
            self._open.pop()
        token = self._add(_Token("start", tag, dict(attrs)))
        translate = (token.attributes.get("translate") or "").lower()
        if translate == "yes":
            token.barred_by = None
        elif tag in _VERBATIM or translate == "no" or "notranslate" in (token.attributes.get("class") or "").split():
            token.barred_by = token.barred_by or token
        if tag not in _VOID:
            self._open.append(token)

    def handle_startendtag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self.handle_starttag(tag, attrs)
        if tag not in _VOID:
            self._open.pop()

    def handle_endtag(self, tag: str) -> None:
        token = self._add(_Token("end", tag))
        for depth in reversed(range(max(len(self._open) - _DEEPEST, 0), len(self._open))):
            if self._open[depth].name == tag:
                token.barred_by = self._open[depth].barred_by
                del self._open[depth:]
                break

    def handle_data(self, data: str) -> None:
        self._add(_Token("text", data))

    def handle_comment(self, data: str) -> None:
        self._add(_Token("other", "comment"))

    def handle_decl(self, decl: str) -> None:
        self._add(_Token("other"))

    handle_pi = unknown_decl = handle_decl  # type: ignore[assignment]


class Html(TextDocument):
    def read(self) -> None:
        self.file = with_declared_encoding(self.file, rb"""(?i)<meta[^>]{0,200}charset\s*=\s*["']?([\w-]+)""")
        self.pieces = html_pieces(self, text := self.text())
        if self.encoding == "utf-8":  # there is no byte order mark, so the page's own declaration must stay true
            is_undeclared_page = text.isascii() and regex.search(r"(?i)<html\b", text)  # a browser would have to guess
            self.encoding = self.file.encoding or ("ascii" if is_undeclared_page else "utf-8")

    def encode(self, text: str) -> bytes:
        return text.encode(self.encoding, "xmlcharrefreplace")


def html_pieces(document: TextDocument, text: str) -> list[Piece]:
    """Return a passage for each run of text and inline tags, and the markup between those as it is."""
    try:
        tokens = _Tokenizer().tokens(text)
    except AssertionError as error:  # which is how the parser reports a broken declaration
        raise document.damaged("HTML", error) from error

    def write(content: Content) -> str:
        return document.written(content, lambda text: html.escape(text, quote=False).replace("\xa0", "&nbsp;"))

    pieces: list[Piece] = []
    for is_inline, run in groupby(_parts(document, tokens), key=lambda part: bool(part[0])):
        contents, originals = zip(*run, strict=True)
        original = [piece for own in originals for piece in own]
        content = [part for own in contents for part in own]
        pieces += [document.passage(content, write, *original)] if is_inline else original
    return pieces


def _parts(document: TextDocument, tokens: list[_Token]) -> Iterator[tuple[Content, list[Piece]]]:
    """Yield what each token adds to a segment, which is nothing if it ends one, and its original spelling."""
    for _, group in groupby(tokens, key=lambda token: id(token.barred_by)):
        run = list(group)
        if element := run[0].barred_by:
            raw = "".join(token.raw for token in run)
            is_whole = run[0] is element and (
                element.name in _VOID or (run[-1].kind, run[-1].name) == ("end", element.name)
            )
            is_inline = element.name in {*INLINE, *INLINE_VERBATIM, "img"}
            yield [Code(Kind.NOUN, raw)] if is_whole and is_inline else [], [raw]
            continue
        for token in run:
            if token.kind == "text":
                parts = enumerate(_SPACE.split(token.name))
                yield [Code(Kind.WRAP, p) if n % 2 else regex.sub("[ \t]+", " ", p) for n, p in parts], [token.raw]
            else:
                pieces: list[Piece] = _with_attributes(document, token) if token.kind == "start" else [token.raw]
                kind = kind_of_tag(token.name, token.kind == "end")
                yield [Code(kind, pieces, token.name)] if kind else [], pieces


def kind_of_tag(name: str, is_end: bool) -> Kind | None:
    """Return how a tag moves inside a sentence, or None for a block's."""
    if name in INLINE:
        return Kind.CLOSE if is_end else Kind.OPEN
    return {"br": Kind.BREAK, "img": Kind.ANCHOR, "wbr": Kind.ANCHOR, "comment": Kind.ANCHOR}.get(name)


def _with_attributes(document: TextDocument, tag: _Token) -> list[Piece]:
    """Return a start tag with a passage for each attribute that people read, and with the new language."""
    attributes, names = tag.attributes, set(_TEXT_ATTRIBUTES)
    if tag.name == "meta" and _DESCRIBING_META.fullmatch(attributes.get("name") or attributes.get("property") or ""):
        names.add("content")
    if tag.name == "input" and attributes.get("type") in ("button", "submit", "reset") and "name" not in attributes:
        names.add("value")  # with a name, the value is sent to the server
    pieces: list[Piece] = []
    done, (source, target) = 0, document.languages
    for found in _ATTRIBUTE.finditer(tag.raw):
        name, value = found[1].lower(), attributes.get(found[1].lower()) or ""
        if name in names:
            new: Piece = document.passage([value], lambda text: f'"{document.written(text, html.escape)}"', found[3])
        elif tag.name == "html" and name in ("lang", "xml:lang") and same_language(value, source):
            new = found[3] if same_language(source, target) else f'"{standard_code(target, True).replace("_", "-")}"'
        else:
            continue
        pieces += [tag.raw[done : found.start(3)], new]
        done = found.end()
    return [*pieces, tag.raw[done:]]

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
_DESCRIBING_META = regex.compile(r"(?i)(?:og:|twitter:)?description|(?:og|twitter):title")
_ATTRIBUTE = regex.compile(r"""(?<=[\s"'/])([^\s/>="']++)(\s*+=\s*+)("[^"]*+"|'[^']*+'|[^\s>]++)""")
_SPACE = regex.compile(r"([ \t\f]*+\n[ \t\f\n]*+)")
# The tags of Jinja, Liquid, Vue, ERB and PHP. Some stand for a value, and the others are statements.
_TEMPLATE = regex.compile(
    r"(?s)(\{\{(?:(?!</|\{\{).){1,500}?\}\}|\{%(?:(?!</|\{%).){1,500}?%\}"
    r"|<%(?:(?!<%).){1,5000}?%>|<\?(?:php|=)(?:(?!<\?).){1,5000}?\?>)"
)
_TEMPLATE_VALUE = regex.compile(r"\{\{(?!\s*(?:[#/]|else\b))|<[%?]=|<\?php\s+echo\b")
_CHARSET = (  # the first that is in no comment
    rb"(?is)\A[^<]*(?:(?:<!--(?:(?!-->).)*-->|<(?!!--))[^<]*)*?"
    rb"""<(?:meta[^>]{0,200}charset|\?xml[^>]{0,200}encoding)\s*=\s*["']?([\w-]+)"""
)
_DEEPEST = 500  # open elements that an end tag looks through


@dataclass
class _Token:
    kind: str  # text, start, end or other
    name: str = ""  # a tag's
    attributes: dict[str, str | None] = field(default_factory=dict)
    raw: str = ""
    barred_by: "_Token | None" = None  # the start tag of the element that keeps it from being translated


class _Tokenizer(HTMLParser):
    def tokens(self, text: str) -> list[_Token]:
        self._line_starts = [0, *(found.end() for found in regex.finditer("\n", text))]
        self._found: list[tuple[int, _Token]] = [(0, _Token("other"))]
        self._open: list[_Token] = []
        self.feed(_masked(text))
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
        if (token.attributes.get("translate") or "").lower() == "yes":
            token.barred_by = None
        elif tag in _VERBATIM or _opts_out(token):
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
        self._add(_Token("text"))

    def handle_comment(self, data: str) -> None:
        self._add(_Token("other", "comment"))

    def handle_decl(self, decl: str) -> None:
        self._add(_Token("other"))

    handle_pi = unknown_decl = handle_decl  # type: ignore[assignment]


def _opts_out(tag: _Token) -> bool:
    translate, classes = (tag.attributes.get(name) or "" for name in ("translate", "class"))
    return translate.lower() == "no" or "notranslate" in classes.split()


def begins_verbatim_words(tag: str) -> bool:
    """Return whether this tag begins an inline element that is not translated."""
    return any(token.barred_by and token.name in INLINE | INLINE_VERBATIM for token in _Tokenizer().tokens(tag))


def _masked(text: str) -> str:
    """Hide what is inside a template's tags from the parser. Every character keeps its place."""
    return _TEMPLATE.sub(lambda found: regex.sub(".", "_", found[0]), text)


def _text(raw: str, is_flowing: bool = True) -> Iterator[str | Code]:
    """An element's text flows, whereas an attribute keeps its spaces and line breaks."""
    for index, part in enumerate(_TEMPLATE.split(raw)):
        if index % 2:
            yield Code(Kind.NOUN if _TEMPLATE_VALUE.match(part) else Kind.BREAK, part)
        elif not is_flowing:
            yield html.unescape(part)
        else:
            parts = enumerate(_SPACE.split(html.unescape(part)))
            yield from (Code(Kind.WRAP, p) if n % 2 else regex.sub("[ \t]+", " ", p) for n, p in parts)


class Html(TextDocument):
    def read(self) -> None:
        self.file = with_declared_encoding(self.file, _CHARSET)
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

    no_break = "&nbsp;" if "&nbsp;" in text else "&#160;"  # XHTML may not know the name

    def write(content: Content) -> str:
        return document.written(content, lambda text: html.escape(text, quote=False).replace("\xa0", no_break))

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
            if run[0] is element and element.name == "textarea" and not _opts_out(element):
                yield [], _with_attributes(document, run.pop(0))  # its placeholder is for people, unlike its value
            raw = "".join(token.raw for token in run)
            is_whole = (
                bool(run)
                and run[0] is element
                and (element.name in _VOID or (run[-1].kind, run[-1].name) == ("end", element.name))
            )
            is_inline = element.name in {*INLINE, *INLINE_VERBATIM, "img"}
            yield [Code(Kind.NOUN, raw)] if is_whole and is_inline else [], [raw]
            continue
        for token in run:
            if token.kind == "text":
                yield list(_text(token.raw)), [token.raw]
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
    for found in _ATTRIBUTE.finditer(_masked(tag.raw)):
        name, value = found[1].lower(), attributes.get(found[1].lower()) or ""
        raw = tag.raw[found.start(3) : found.end()]
        if name in names:
            content = list(_text(raw[1:-1] if raw[0] in "\"'" else raw, is_flowing=False))
            new: Piece = document.passage(content, lambda text: f'"{document.written(text, html.escape)}"', raw)
        elif tag.name == "html" and name in ("lang", "xml:lang") and same_language(value, source):
            new = raw if same_language(source, target) else f'"{standard_code(target, True).replace("_", "-")}"'
        else:
            continue
        pieces += [tag.raw[done : found.start(3)], new]
        done = found.end()
    return [*pieces, tag.raw[done:]]

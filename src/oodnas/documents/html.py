"""HTML. Its tags are written back exactly as they were typed, but for their text, language and direction."""

import html
from collections.abc import Iterator
from itertools import groupby

import regex

from oodnas.corpora.formats.lines import with_declared_encoding
from oodnas.documents.html_tags import BLOCKS, INLINE, INLINE_VERBATIM, VOID, Token, Tokenizer, kind_of_tag, masked
from oodnas.documents.segments import Code, Content, Piece, TextDocument, each_text, with_codes, with_wraps
from oodnas.documents.verbatim import FORMULA, TEMPLATE, quoted_prose, template_code, with_escapes_kept
from oodnas.documents.xml import role_of
from oodnas.translation.text.spans import Kind, spliced

_IN_A_LINE = {*INLINE, *INLINE_VERBATIM, "br", "img", "wbr", "comment"}
_TEXT_ATTRIBUTES = {"alt", "title", "placeholder", "label", "abbr"}
_TEXT_ATTRIBUTES |= {f"aria-{name}" for name in ("label", "description", "placeholder", "roledescription", "valuetext")}
_DESCRIBING_META = regex.compile(r"(?i)(?:og:|twitter:)?description|(?:og|twitter):(?:title|image:alt)|keywords")
_ATTRIBUTE = regex.compile(r"""(?<=[\s"'/])([^\s/>="']++)(\s*+=\s*+)("[^"]*+"|'[^']*+'|[^\s>]++)""")
_ENTITY = regex.compile(r"(&#?\w+;?)")
_TEMPLATE_OR_FORMULA = regex.compile(f"(?P<template>{TEMPLATE.pattern})|{FORMULA.pattern}")
_QUOTE = regex.compile(f'(?:{TEMPLATE.pattern})(*SKIP)(*FAIL)|"')  # outside template tags
_UNFINISHED, _GOES_ON = regex.compile(r"(?r)[\p{L}\p{M}\d,(]\s*\Z"), regex.compile(r"\s*[\p{Ll}\p{Lo},]")
_CHARSET = (  # the first that is in no comment
    rb"(?is)\A[^<]*(?:(?:<!--(?:(?!-->).)*-->|<(?!!--))[^<]*)*?"
    rb"""<(?:meta[^>]{0,200}charset|\?xml[^>]{0,200}encoding)\s*=\s*["']?([\w-]+)"""
)
_NEAR = 5  # tags between an element and the words beside it


class Html(TextDocument):
    def read(self) -> None:
        self.file = with_declared_encoding(self.file, _CHARSET)
        reader = HtmlReader(self, text := self.text())
        self.pieces = reader.pieces(tokens := reader.tokens(text))
        page = next((token for token in tokens if token.name == "html"), None)
        if page and "foreign" in page.kept_as and not self.segments:
            raise self.wrong_language("lang", page.get("lang") or page.get("xml:lang"))
        if self.encoding == "utf-8":  # there is no byte order mark, so the page's own declaration must stay true
            is_undeclared_page = text.isascii() and page  # a browser would have to guess
            self.encoding = self.file.encoding or ("ascii" if is_undeclared_page else "utf-8")

    def encode(self, text: str) -> bytes:
        return text.encode(self.encoding, "xmlcharrefreplace")


class HtmlReader(Tokenizer):
    """Turns the HTML of a document, whose whole text is `text`, into pieces."""

    document: TextDocument

    def __init__(self, document: TextDocument, text: str) -> None:
        super().__init__(document)
        self._no_break = "&nbsp;" if "&nbsp;" in text else "&#160;"  # XHTML may not know the name

    def pieces(self, tokens: list[Token], is_inside: bool = False) -> list[Piece]:
        """Return a passage for each run of text and inline tags, and the markup between those as it is."""
        pieces: list[Piece] = []
        for is_inline, run in groupby(self._parts(tokens, is_inside), key=lambda part: bool(part[0])):
            contents, originals = zip(*run, strict=True)
            original = [piece for own in originals for piece in own]
            content = [part for own in contents for part in own]
            pieces += [self.document.passage(content, self._write, *original)] if is_inline else original
        return pieces

    def _write(self, content: Content) -> str:
        return self.document.written(content, lambda text: html.escape(text, False).replace("\xa0", self._no_break))

    def _parts(self, tokens: list[Token], is_inside: bool) -> Iterator[tuple[Content, list[Piece]]]:
        """Yield what each token adds to a segment, which is nothing if it ends one, and its original spelling.

        An inline element that is kept is one code. `is_inside` says that these tokens are such an element.
        """
        places, done = {token: index for index, token in enumerate(tokens)}, 0
        for index, token in enumerate(tokens):
            if index < done:
                continue
            ends = sorted((index, places.get(token.partner or token, index)))
            is_unknown = token.partner is not None and token.name not in BLOCKS
            is_inline = token.name in _IN_A_LINE or (is_unknown and _is_in_a_sentence(tokens, *ends))
            is_whole = token.kind == "start" and (token.name in VOID or token.partner in places)
            if token.kept_as and not is_inside and is_inline and is_whole:
                pieces = self.pieces(tokens[index : (done := ends[1] + 1)], is_inside=True)
                yield [kept_code(token, pieces)], pieces
            elif token.kind == "text" and not token.kept_as:
                for tag in TEMPLATE.finditer(token.raw):
                    self.document.leave(quoted_prose(tag[0]))
                content = with_wraps(_text(token.raw))
                yield each_text(content, lambda text: [regex.sub("[ \t]+", " ", text)]), [token.raw]
            else:
                pieces = self.tag(token, *tokens[index + 1 : index + 2])
                yield [tag_code(token, pieces)] if is_inline and not token.kept_as else [], pieces

    def tag(self, tag: Token, following: Token | None = None) -> list[Piece]:
        """Return a tag with a passage for each attribute that people read, and with the new language and direction."""
        if tag.kind != "start" or tag.is_marked:
            return [tag.raw]
        document, names, values = self.document, set(_TEXT_ATTRIBUTES), self._new_values(tag)
        if tag.name == "meta" and _DESCRIBING_META.fullmatch(tag.get("name") or tag.get("property")):
            names.add("content")
        if tag.name == "input" and tag.get("type").lower() in ("button", "submit", "reset"):
            if "name" in tag.attributes:  # the value is sent to the server
                document.leave(tag.get("value"))
            else:
                names.add("value")
        sent = regex.sub(r"[ \t\f\n]+", " ", following.raw).strip(" ") if following and following.kind == "text" else ""
        if tag.name == "textarea":
            document.leave(html.unescape(TEMPLATE.sub("", sent)))
        if tag.name == "option" and "value" not in tag.attributes and any(map(str.isalpha, masked(sent))):
            values["value"] = _QUOTE.sub("&quot;", sent)
        edits: list[tuple[int, int, Piece]] = []
        for found in _ATTRIBUTE.finditer(masked(tag.raw)):
            name, raw = found[1].lower(), tag.raw[found.start(3) : found.end()]
            if name in names:
                content = _text(raw[1:-1] if raw[0] in "\"'" else raw)
                passage = document.passage(content, lambda text: f'"{document.written(text, html.escape)}"', raw)
                edits.append((*found.span(3), passage))
            elif name in values:
                edits.append((*found.span(3), f'"{values.pop(name)}"'))
        end = len(tag.raw.removesuffix(">").removesuffix("/" * (tag.partner is tag)).rstrip())
        return list(spliced(tag.raw, [*edits, *((end, end, f' {name}="{value}"') for name, value in values.items())]))

    def _new_values(self, tag: Token) -> dict[str, str]:
        """Return the language labels and the direction that a tag must have in the translation."""
        (source, target), (old, new) = self.document.languages, self.document.directions
        labels = ["lang", "xml:lang", *["content"] * (tag.get("http-equiv").lower() == "content-language")]
        labels = [name for name in labels if regex.fullmatch(r"[\w-]+", tag.get(name)) and not tag.kept_as]
        stale = (name for name in labels if not self.document.is_foreign(tag.get(name)) and source != target)
        values = dict.fromkeys(stale, self.document.label)
        is_outermost = not tag.depth and tag.name in BLOCKS - VOID - {"head", "title"}
        if old != new and tag.name == "pre" and not tag.get("dir"):
            values["dir"] = "ltr"
        elif old != new and not tag.kept_as and (tag.get("dir").lower() or "ltr" * is_outermost) == old:
            values["dir"] = new
        return values


def tag_code(tag: Token, pieces: list[Piece]) -> Code:
    """An unknown tag with no partner, such as `<name>`, stands for a word."""
    kind = Kind.ANCHOR if tag.partner is tag else kind_of_tag(tag.name, tag.kind == "end")
    return Code(kind, pieces, tag.name, role_of(tag.name), Kind.BREAK if tag.name in INLINE else Kind.NOUN)


def kept_code(start: Token, pieces: list[Piece] | str) -> Code:
    """Return the code of a whole inline element that is not translated. An icon has no part in the grammar."""
    if "symbol" in start.kept_as and "symbol" in (start.get("face") + start.get("style")).lower():
        return Code(Kind.NOUN, pieces, role="symbol")
    return Code(Kind.MARK if "symbol" in start.kept_as else Kind.NOUN, pieces)


def _is_in_a_sentence(tokens: list[Token], start: int, end: int) -> bool:
    """Return whether a sentence runs into or out of the element, such as a label or a framework's own."""

    def text_beside(near: list[Token], kind: str) -> str:
        token = next((token for token in near if token.kind != kind or token.name in BLOCKS), None)
        return token.raw if token and token.kind == "text" else ""

    before = text_beside(tokens[max(start - _NEAR, 0) : start][::-1], "start")
    return bool(_UNFINISHED.search(before) or _GOES_ON.match(text_beside(tokens[end + 1 : end + 1 + _NEAR], "end")))


def _text(raw: str) -> Content:
    def code(found: regex.Match[str]) -> Code:
        return template_code(found[0]) if found["template"] else Code(Kind.NOUN, found[0])

    content = with_codes([raw], _TEMPLATE_OR_FORMULA, code)
    return each_text(content, lambda text: with_escapes_kept((html.unescape(one), one) for one in _ENTITY.split(text)))

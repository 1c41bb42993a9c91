"""Finding HTML's tags with Python's parser, where each element ends, and which elements are not translated."""

from dataclasses import dataclass, field
from html.parser import HTMLParser

import regex

from oodnas.documents.segments import Document
from oodnas.documents.verbatim import TEMPLATE
from oodnas.translation.text.spans import Kind

INLINE = {
    *("a", "abbr", "b", "bdi", "bdo", "big", "cite", "data", "del", "dfn", "em", "font", "i", "ins", "mark", "nobr"),
    *("q", "s", "small", "span", "strike", "strong", "sub", "sup", "time", "u", "acronym"),
}
INLINE_VERBATIM = {"code", "kbd", "samp", "tt", "var", "math", "svg"}
_VERBATIM = {"script", "style", "pre", "textarea", "xmp", "listing", *INLINE_VERBATIM}
VOID = {"area", "base", "br", "col", "embed", "hr", "img", "input", "link", "meta", "source", "track", "wbr"}
_END_A_PARAGRAPH = {
    *("address", "article", "aside", "blockquote", "center", "dd", "details", "dialog", "div", "dl", "dt", "fieldset"),
    *("figcaption", "figure", "footer", "form", "h1", "h2", "h3", "h4", "h5", "h6", "header", "hgroup", "hr", "li"),
    *("main", "menu", "nav", "ol", "p", "pre", "search", "section", "summary", "table", "ul"),
}
_ROW_GROUPS = {"thead", "tbody", "tfoot"}
# The start tags that end an element whose end tag may be omitted.
_ENDED_BY = {
    "p": _END_A_PARAGRAPH,
    "li": {"li"},
    "head": {"body", *_END_A_PARAGRAPH},
    "option": {"option", "optgroup"},
    "optgroup": {"optgroup"},
    "tr": {"tr", *_ROW_GROUPS},
    **{name: {"dt", "dd"} for name in ("dt", "dd")},
    **{name: {"rt", "rp"} for name in ("rt", "rp")},
    **{name: {"td", "th", "tr", *_ROW_GROUPS} for name in ("td", "th", "caption", "colgroup")},
    **dict.fromkeys(_ROW_GROUPS, _ROW_GROUPS),
}
_END_OTHERS = set().union(*_ENDED_BY.values())
BLOCKS = {
    *_END_OTHERS,
    *_ENDED_BY,
    *(_VERBATIM - INLINE_VERBATIM),
    *(VOID - {"br", "img", "wbr"}),
    *("html", "title", "legend", "select", "datalist", "noscript", "template", "iframe", "object", "video", "audio"),
}
_KINDS = {"br": Kind.BREAK, "img": Kind.ANCHOR, "wbr": Kind.ANCHOR, "comment": Kind.ANCHOR}
SYMBOL_FONT = r"(?i:symbol|\w*dings|[\w ]*dingbats|marlett|mt extra|material (?:icons|symbols)|font ?awesome)\b"
_IN_A_SYMBOL_FONT = regex.compile(rf"""(?:^|font-family\s*:)[\s"']*{SYMBOL_FONT}""")
_NOT_PROSE = {"math", "katex", "MathJax", "arithmatex", "mermaid"}  # classes
_ICON = regex.compile(r"(?i)(?<![a-z])(?:(?:glyph)?icons?|symbols)(?![a-z])")
_ICON_FONT = regex.compile(r"(?i)(?<![a-z])(?:icons|symbols)(?![a-z])")  # as in material-icons
_ICON_NAME = regex.compile(r"\s*+[a-z][a-z\d_-]*+\s*+(?:</|$)")
_DEEPEST = 500  # open elements that a tag looks through


@dataclass(eq=False)
class Token:
    kind: str  # text, start, end or other
    name: str = ""  # a tag's
    attributes: dict[str, str | None] = field(default_factory=dict)
    raw: str = ""
    kept_as: frozenset[str] = frozenset()  # why it is not translated: marked, foreign, code, drawing or symbol
    depth: int = 0  # how many elements enclose it, without its own
    partner: "Token | None" = None  # the other tag of its element, if that has both

    def get(self, attribute: str) -> str:
        return self.attributes.get(attribute) or ""

    @property
    def is_marked(self) -> bool:
        return bool(self.kept_as & {"marked", "foreign"})


class Tokenizer(HTMLParser):
    """Elements stay open from one text to the next, since Markdown has its HTML in pieces."""

    def __init__(self, document: Document) -> None:
        super().__init__()
        self.document = document
        self.open: list[Token] = []

    @property
    def kept_as(self) -> frozenset[str]:
        return self.open[-1].kept_as if self.open else frozenset()

    def tokens(self, text: str, following: str = "") -> list[Token]:
        """`following` is the text after `text`, which shows whether a last tag holds an icon's name."""
        self.reset()
        self._whole, self._line_starts = text + following, [0, *(found.end() for found in regex.finditer("\n", text))]
        self._found: list[tuple[int, Token]] = [(0, Token("other"))]
        try:
            self.feed(masked(text))
            self.close()
        except AssertionError as error:  # which is how the parser reports a broken declaration
            raise self.document.damaged("HTML", error) from error
        ends = [*(start for start, _ in self._found[1:]), len(text)]
        for (start, token), end in zip(self._found, ends, strict=True):
            token.raw = text[start:end]
            self.document.keeps_text |= token.is_marked
        return [token for _, token in self._found if token.raw]

    def _add(self, token: Token) -> Token:
        line, column = self.getpos()
        token.kept_as, token.depth = self.kept_as, len(self.open)
        self._found.append((self._line_starts[line - 1] + column, token))
        return token

    def _depths(self) -> range:
        return range(len(self.open))[: -_DEEPEST - 1 : -1]

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        for depth in self._depths() if tag in _END_OTHERS else ():
            if tag in _ENDED_BY.get(name := self.open[depth].name, ()):
                del self.open[depth:]
            elif name in BLOCKS and name not in (*_ENDED_BY, "div"):
                break
        token = self._add(Token("start", tag, dict(attrs)))
        token.kept_as = self._reasons(token, self._found[-1][0] + len(self.get_starttag_text() or ""))
        if tag not in VOID:
            self.open.append(token)

    def _reasons(self, tag: Token, end: int) -> frozenset[str]:
        reasons, classes, translate = set(tag.kept_as), tag.get("class").split(), tag.get("translate").lower()
        if translate == "no" or "notranslate" in classes:
            reasons.add("marked")
        elif translate == "yes" or "translate" in classes:
            reasons -= {"marked", "code"} if translate else {"marked"}
        if (tag.name in _VERBATIM or _NOT_PROSE.intersection(classes)) and translate != "yes":
            reasons.add("drawing" if tag.name == "svg" else "code")
        if tag.name in ("text", "title", "desc", "foreignobject"):
            reasons.discard("drawing")
        if label := tag.get("lang") or tag.get("xml:lang"):
            reasons = reasons | {"foreign"} if self.document.is_foreign(label) else reasons - {"foreign"}
        # On a link or a block, a class such as has-icon says only that an icon stands beside the text.
        sign = _ICON if tag.name in ("i", "span") or "icon" in tag.name else _ICON_FONT
        is_icon = sign.search(f"{tag.name} {tag.get('class')}") and _ICON_NAME.match(self._whole, end)
        if is_icon or _IN_A_SYMBOL_FONT.search(tag.get("face") or tag.get("style")):
            reasons.add("symbol")
        return frozenset(reasons)

    def handle_startendtag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self.handle_starttag(tag, attrs)
        if tag not in VOID:
            self.open[-1].partner = self.open[-1]
            self.open.pop()

    def handle_endtag(self, tag: str) -> None:
        token = self._add(Token("end", tag))
        if (depth := next((depth for depth in self._depths() if self.open[depth].name == tag), None)) is not None:
            start = token.partner = self.open[depth]
            token.kept_as, token.depth, start.partner = start.kept_as, depth, token
            del self.open[depth:]

    def handle_data(self, data: str) -> None:
        self._add(Token("text"))

    def handle_comment(self, data: str) -> None:
        self._add(Token("other", "comment"))

    def handle_decl(self, decl: str) -> None:
        self._add(Token("other"))

    handle_pi = unknown_decl = handle_decl  # type: ignore[assignment]


def masked(text: str) -> str:
    """Hide what is inside a template's tags from the parser. Every character keeps its place."""
    return TEMPLATE.sub(lambda found: regex.sub(".", "_", found[0]), text)


def kind_of_tag(name: str, is_end: bool) -> Kind:
    """Return how a tag moves inside a sentence."""
    return Kind.BREAK if name in BLOCKS or not name else _KINDS.get(name, Kind.CLOSE if is_end else Kind.OPEN)

"""Android's string resources."""

from collections.abc import Iterator

import regex
from lxml import etree

from oodnas.corpora.languages import standard_code
from oodnas.documents.messages import Message
from oodnas.documents.segments import Code, Content, Document
from oodnas.documents.xml import Element, content_of, fill, local_name, parse_xml, serialize
from oodnas.translation.text.spans import Kind

_IS_MARKED = "ancestor-or-self::*[@translatable='false' or @translate='false']"
_SYNTAX = regex.compile(r'(?s)\\u[0-9A-Fa-f]{4}|\\.|"|[ \t\r\n]+')
_ESCAPES = {"\\": "\\\\", "'": "\\'", '"': '\\"', "\n": "\\n", "\t": "\\t"}
_REFERENCE = regex.compile(r"\s*[@?]")
# What Android reads as a truth value, a colour, a number or a dimension in a plain <array>.
_NO_STRING = regex.compile(
    r"(?i)\s*(?:true|false|#[\da-f]+|0x[\da-f]+|[-+]?[\d.]+(?:e-?\d+|di?p|sp|p[xt]|in|mm|%p?)?)\s*"
)
_LOCALE = "{http://schemas.android.com/tools}locale"


class AndroidStrings(Document):
    def read(self) -> None:
        self._tree = parse_xml(self, self.content, "XML")
        if self._tree.getroot().tag != "resources":
            raise self.damaged("as Android strings", "its root is not <resources>", "Check the file, or --format.")
        self._messages = {}
        for element in filter(_is_string, self._tree.getroot().iter("string", "item")):
            if element.xpath(_IS_MARKED):
                self.keeps_text = True
            else:
                content = list(_unescaped(content_of(element, self._code_of)))
                self._messages[element] = Message(self, content, element.sourceline)

    def render(self) -> bytes:
        for element, message in self._messages.items():
            if (translation := message.translation()) is not None:
                is_cdata = not len(element) and b"<![CDATA[" in etree.tostring(element, with_tail=False)
                fill(element, _escaped(translation))
                if is_cdata and "]]>" not in element.text:
                    element.text = etree.CDATA(element.text)
        if self.is_stale(self._tree.getroot().get(_LOCALE, "")):
            self._tree.getroot().set(_LOCALE, standard_code(self.languages[1]))
        return serialize(self._tree)

    def _code_of(self, element: Element) -> Code | None:
        """`<xliff:g>` marks what must not be translated."""
        if local_name(element) == "g" or self.keeps(element.attrib):
            self.keeps_text = True
            return Code(Kind.NOUN, element)
        return Code(Kind.BREAK, element) if element.tag == "br" else None


def _is_string(element: Element) -> bool:
    parent, text = element.getparent().tag, element.text or ""
    if parent == "array":
        return not (_REFERENCE.match(text) or _NO_STRING.fullmatch(text))
    is_named = parent == "resources" and "string" in (element.tag, element.get("type"))
    return (is_named or parent in ("string-array", "plurals")) and not _REFERENCE.match(text)


def _unescaped(content: Iterator[str | Code]) -> Iterator[str | Code]:
    """Read the text as Android does: outside double quotes, a run of white space is one space."""
    is_quoted = False

    def read(found: regex.Match[str]) -> str:
        nonlocal is_quoted
        if found[0] == '"':
            is_quoted = not is_quoted
            return ""
        if found[0][0] != "\\":
            return found[0] if is_quoted else " "
        return chr(int(found[0][2:], 16)) if len(found[0]) > 2 else {"n": "\n", "t": "\t"}.get(found[0][1], found[0][1])

    parts = list(content)
    for index, part in enumerate(parts):
        if isinstance(part, str):
            part = part.lstrip(" \t\r\n") if not index else part
            part = _SYNTAX.sub(read, part.rstrip(" \t\r\n") if index == len(parts) - 1 else part)
        yield part


def _escaped(content: Content) -> Content:
    """Android would drop a space at either end or beside another, and take a first @ or ? for a reference."""
    escaped: Content = []
    for index, part in enumerate(content):
        if isinstance(part, str):
            special = r"(?<= ) |[\0-\x1f\ud800-\udfff]" + "|^[ @?]" * (not index) + "| $" * (index == len(content) - 1)
            part = part.translate(str.maketrans(_ESCAPES))
            part = regex.sub(special, lambda found: rf"\u{ord(found[0]):04x}", part)
        escaped.append(part)
    return escaped

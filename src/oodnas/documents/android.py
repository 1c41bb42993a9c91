"""Android's string resources."""

from collections.abc import Iterator

import regex
from lxml import etree

from oodnas.documents.segments import Code, Content, Document
from oodnas.documents.xml import Element, content_of, fill, local_name, parse_xml, serialize
from oodnas.text.spans import Kind

_ELEMENTS = "string | item[@type='string'] | string-array/item | plurals/item"  # a plain <array> holds any type
_STRINGS = f"({_ELEMENTS})[not(ancestor-or-self::*[@translatable='false'])]"
_SYNTAX = regex.compile(r'(?s)\\u[0-9A-Fa-f]{4}|\\.|"|[ \t\r\n]+')
_ESCAPES = {"\\": "\\\\", "'": "\\'", '"': '\\"', "\n": "\\n", "\t": "\\t"}
_REFERENCE = regex.compile(r"\s*[@?]")


class AndroidStrings(Document):
    def read(self) -> None:
        self._tree = parse_xml(self, self.content, "XML")
        if self._tree.getroot().tag != "resources":
            raise self.damaged("as Android strings", "its root is not <resources>", "Check the file, or --format.")
        strings = (one for one in self._tree.getroot().xpath(_STRINGS) if not _REFERENCE.match(one.text or ""))
        self._strings = {one: self.segment(list(_unescaped(content_of(one, _code_of)))) for one in strings}

    def render(self) -> bytes:
        for element, segment in self._strings.items():
            if segment.translation is not None:
                is_cdata = not len(element) and b"<![CDATA[" in etree.tostring(element, with_tail=False)
                fill(element, _escaped(segment.translation))
                if is_cdata and "]]>" not in element.text:
                    element.text = etree.CDATA(element.text)
        return serialize(self._tree)


def _code_of(element: Element) -> Code | None:
    """`<xliff:g>` marks what must not be translated."""
    if local_name(element) == "g":
        return Code(Kind.NOUN, element)
    return Code(Kind.BREAK, element) if element.tag == "br" else None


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

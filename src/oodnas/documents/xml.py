"""What the XML formats share: safe parsing, and elements that mix text with inline tags."""

from collections.abc import Callable, Iterator
from copy import deepcopy
from typing import Any

import regex
from lxml import etree

from oodnas.corpora.formats.xml import SAFE_PARSING, declares_entities, has_entities
from oodnas.documents.segments import Code, Content, Document
from oodnas.translation.text.spans import Kind

Element = Any  # lxml's
_OWN_CONTENT = "element"  # the name of a pair of codes that stands for one element around its content


def parse_xml(document: Document, content: bytes, kind: str) -> Any:
    """Return the tree. Nothing is fetched, and a file that declares entities is refused."""
    parser = etree.XMLParser(strip_cdata=False, encoding=document.file.encoding, **SAFE_PARSING)
    try:
        root = etree.fromstring(content.lstrip(b" \t\r\n"), parser)
    except etree.XMLSyntaxError as error:
        raise (
            declares_entities(document.file) if b"<!ENTITY" in content else document.damaged(kind, error.msg)
        ) from error
    if has_entities(root):
        raise declares_entities(document.file)
    return root.getroottree()


def serialize(tree: Any) -> bytes:
    standalone = ' standalone="yes"' * bool(tree.docinfo.standalone)
    return f'<?xml version="1.0" encoding="UTF-8"{standalone}?>\n{etree.tostring(tree, encoding="unicode")}\n'.encode()


def local_name(element: Element) -> str:
    """A comment has none."""
    return element.tag.rpartition("}")[2] if isinstance(element.tag, str) else ""


def role_of(name: str) -> str:
    """Return the role of a code, given its tag or a name such as `x-superscript`."""
    return found[1] if (found := regex.fullmatch(r"(?:x-)?(su[bp])(?:(?:er)?script)?", name.lower())) else ""


def content_of(element: Element, code_of: Callable[[Element], Code | None]) -> Iterator[str | Code]:
    """Yield the text and the codes inside. `code_of` gives None for a child whose own text is translated."""
    yield element.text or ""
    for child in element:
        if code := code_of(child) if local_name(child) else Code(Kind.ANCHOR, child):
            yield code
        else:
            yield Code(Kind.OPEN, child, _OWN_CONTENT, role_of(child.get("ctype") or local_name(child)))
            yield from content_of(child, code_of)
            yield Code(Kind.CLOSE, child, _OWN_CONTENT)
        yield child.tail or ""


def fill(element: Element, content: Content) -> None:
    """Replace what is inside `element`. The codes' elements are copied, and a code that holds a string is text."""
    element.text, element[:], parents = None, [], [element]
    for part in content:
        parent, text = parents[-1], part if isinstance(part, str) else part.value
        if isinstance(text, str) and (last := next(reversed(parent), None)) is not None:
            last.tail = (last.tail or "") + text
        elif isinstance(text, str):
            parent.text = (parent.text or "") + text
        elif isinstance(part, Code) and part.name == _OWN_CONTENT and part.kind is Kind.OPEN:
            parents.append(etree.SubElement(parent, part.value.tag, part.value.attrib))
        elif isinstance(part, Code) and part.name == _OWN_CONTENT:
            parents.pop()
        else:
            parent.append(deepcopy(text))
            parent[-1].tail = None

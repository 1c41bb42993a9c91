"""Word documents. Each paragraph's runs are rebuilt around its translation, and all else is copied as it is."""

import io
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterator
from copy import deepcopy
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

import regex
from lxml import etree

from oodnas.documents.segments import MAX_SIZE, Code, Content, Document
from oodnas.documents.xml import Element, local_name, parse_xml, serialize
from oodnas.errors import DataError
from oodnas.text.spans import Kind

_TEXT_PARTS = regex.compile(r"word/(?:document|header|footer|footnotes|endnotes)\d*\.xml")
_MOST_EXPANSION, _FREE_SIZE = 100, 2**24  # times the file's size, beyond these bytes. Real documents reach about 30
_SPACE = "{http://www.w3.org/XML/1998/namespace}space"
_CONTAINERS = ("hyperlink", "smartTag", "ins", "moveTo", "customXml", "dir", "bdo", "sdt", "sdtContent")
_CHARACTERS = {"noBreakHyphen": "\u2011", "softHyphen": "", "lastRenderedPageBreak": "", "proofErr": ""}
_KINDS = {
    **dict.fromkeys(("tab", "ptab", "br", "cr", "fldChar", "instrText"), Kind.BREAK),
    **dict.fromkeys(("sym", "fldSimple", "oMath", "oMathPara", "ruby"), Kind.NOUN),
}
_NO_LOOK = ("lang", "noProof")  # Word splits runs by these, though they look alike


class _Leaf(NamedTuple):
    """A child of a run, with that run's properties. Or a child of the paragraph that is no run."""

    element: Element
    properties: Element | None = None
    in_run: bool = True

    @property
    def text(self) -> str | None:
        name = local_name(self.element)
        return (self.element.text or "") if name == "t" else _CHARACTERS.get(name)

    @property
    def look(self) -> tuple[bytes, ...]:
        properties = () if self.properties is None else self.properties
        return tuple(etree.tostring(one, with_tail=False) for one in properties if local_name(one) not in _NO_LOOK)


@dataclass(frozen=True)
class _Scope:
    """What an OPEN code begins: other formatting, perhaps inside an element or between the ends of a field."""

    properties: Element | None
    container: Element | None = None
    leaves: tuple[_Leaf, ...] = ()


class Docx(Document):
    why_empty = "If its pages are scanned pictures, turn them into text with an OCR program first."

    def read(self) -> None:
        try:
            self._archive = zipfile.ZipFile(io.BytesIO(self.content))
            size = sum(entry.file_size for entry in self._archive.infolist())
            if size > min(max(_MOST_EXPANSION * len(self.content), _FREE_SIZE), 4 * MAX_SIZE):
                raise DataError(f"{self.file} expands to {size >> 20:,} MiB, far more than a real document. Check it.")
            self._parts = {entry: self._archive.read(entry) for entry in self._archive.infolist()}
        except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, OSError, ValueError) as error:
            raise self.damaged("as a Word document", error, "Save it from Word as .docx, with no password.") from error
        texts = {entry: part for entry, part in self._parts.items() if _TEXT_PARTS.fullmatch(entry.filename)}
        if not any(entry.filename.startswith("word/document") for entry in texts):
            raise self.damaged("as a Word document", "it has no word/document.xml", "Save it from Word as .docx.")
        self._trees = {entry: parse_xml(self, part, "as a Word document") for entry, part in texts.items()}
        if any(tree.find(".//{*}altChunk") is not None for tree in self._trees.values()):
            raise DataError(f"{self.file} holds text that Word has yet to import. Open it in Word, and save it again.")
        self._paragraphs = []
        for paragraph in (
            one for tree in self._trees.values() for one in tree.iter(f"{{{_namespace(tree.getroot())}}}p")
        ):
            properties, content = _content(list(_leaves(paragraph)))
            self._paragraphs.append((paragraph, properties, self.segment(content)))

    def render(self) -> bytes:
        for paragraph, properties, segment in self._paragraphs:
            if segment.translation is not None:
                _rebuild(paragraph, properties, segment.translation)
        output = io.BytesIO()
        with zipfile.ZipFile(output, "w") as archive:
            for entry, part in self._parts.items():
                archive.writestr(entry, serialize(self._trees[entry]) if entry in self._trees else part)
        return output.getvalue()


def _namespace(element: Element) -> str:
    return str(etree.QName(element).namespace)


def _is_properties(element: Element) -> bool:
    return local_name(element).endswith("Pr")


def _leaves(parent: Element) -> Iterator[_Leaf]:
    for child in parent:
        if local_name(child) == "r":
            yield from (_Leaf(one, child.find("{*}rPr")) for one in child if not _is_properties(one))
        elif not _is_properties(child):
            yield _Leaf(child, in_run=False)


def _content(leaves: list[_Leaf]) -> tuple[Element | None, Content]:
    """Return the formatting that most of the text has, and the content, in which any other is a pair of codes."""
    texts = [leaf for leaf in leaves if leaf.text]
    sizes: Counter[tuple[bytes, ...]] = Counter()
    for leaf in texts:
        sizes[leaf.look] += len((leaf.text or "").strip())
    usual = max(texts, key=lambda leaf: sizes[leaf.look], default=None)
    content: Content = []
    items = (item for item in _with_fields_whole(leaves) if isinstance(item, list) or item.text != "")
    for look, group in groupby(items, key=lambda item: item.look if isinstance(item, _Leaf) and item.text else None):
        run = list(group)
        if look is None:
            content += [part for item in run for part in (_field(item) if isinstance(item, list) else _other(item))]
            continue
        first, text = run[0], "".join(item.text or "" for item in run if isinstance(item, _Leaf))
        assert usual and isinstance(first, _Leaf)  # noqa: PT018
        if look != usual.look and text.isspace() and len(text) > 2:  # such as an underlined blank in a form
            content.append(Code(Kind.NOUN, tuple(run)))
        else:
            content += [text] if look == usual.look or text.isspace() else _inside(_Scope(first.properties), [text])
    return usual and usual.properties, content


def _inside(scope: _Scope, content: Content, after: tuple[_Leaf, ...] = ()) -> Content:
    return [Code(Kind.OPEN, scope), *content, Code(Kind.CLOSE, after)]


def _other(leaf: _Leaf) -> Content:
    name = local_name(leaf.element)
    if name in _CONTAINERS and not leaf.in_run:
        properties, content = _content(list(_leaves(leaf.element)))
        return _inside(_Scope(properties, leaf.element), content)
    return [Code(_KINDS.get(name, Kind.ANCHOR), (leaf,))]


def _field_mark(leaf: _Leaf) -> str | None:
    return (
        leaf.element.get(f"{{{_namespace(leaf.element)}}}fldCharType")
        if local_name(leaf.element) == "fldChar"
        else None
    )


def _with_fields_whole(leaves: list[_Leaf]) -> list[_Leaf | list[_Leaf]]:
    """Gather each field that begins and ends among these leaves. A table of contents does not."""
    items: list[_Leaf | list[_Leaf]] = []
    starts: list[int] = []
    for leaf in leaves:
        starts += [len(items)] * (_field_mark(leaf) == "begin")
        items.append(leaf)
        if _field_mark(leaf) == "end" and starts:
            start = starts.pop()
            items[start:] = [[one for item in items[start:] for one in (item if isinstance(item, list) else [item])]]
    return items


def _field(leaves: list[_Leaf]) -> Content:
    """A link's text is translated. Word itself writes the text of any other field, such as a page number."""
    marks = [_field_mark(leaf) for leaf in leaves]
    instruction = "".join(leaf.element.text or "" for leaf in leaves if local_name(leaf.element) == "instrText")
    if not instruction.strip().startswith("HYPERLINK") or "separate" not in marks:
        return [Code(Kind.NOUN if "separate" in marks else Kind.ANCHOR, tuple(leaves))]
    start = marks.index("separate") + 1
    properties, content = _content(leaves[start:-1])
    return _inside(_Scope(properties, leaves=tuple(leaves[:start])), content, (leaves[-1],))


def _rebuild(paragraph: Element, properties: Element | None, content: Content) -> None:
    """Elements are moved, and never copied, since a text box among them has paragraphs of its own to rebuild."""
    namespace, scopes = _namespace(paragraph), [(_emptied(paragraph), properties)]

    def add(leaf: _Leaf) -> None:
        parent = etree.SubElement(scopes[-1][0], f"{{{namespace}}}r") if leaf.in_run else scopes[-1][0]
        parent.extend([leaf.element] if leaf.properties is None else [deepcopy(leaf.properties), leaf.element])

    for part in content:
        if isinstance(part, str):
            text = paragraph.makeelement(f"{{{namespace}}}t", {_SPACE: "preserve"})
            text.text = part
            add(_Leaf(text, scopes[-1][1]))
            continue
        if part.kind is Kind.CLOSE:
            scopes.pop()
        for leaf in part.value.leaves if part.kind is Kind.OPEN else part.value:
            add(leaf)
        if part.kind is Kind.OPEN and part.value.container is not None:
            add(_Leaf(part.value.container, in_run=False))
            scopes.append((_emptied(part.value.container), part.value.properties))
        elif part.kind is Kind.OPEN:
            scopes.append((scopes[-1][0], part.value.properties))


def _emptied(element: Element) -> Element:
    element[:] = [child for child in element if _is_properties(child)]
    return element

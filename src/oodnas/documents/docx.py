"""Word documents. Each paragraph's runs are rebuilt around its translation, and all else is copied as it is."""

import io
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterator
from copy import deepcopy
from itertools import groupby
from typing import NamedTuple

import regex
from lxml import etree

from oodnas.documents.docx_properties import Styles, tag, value
from oodnas.documents.segments import MAX_SIZE, Code, Content, Document, Segment
from oodnas.documents.xml import Element, local_name, parse_xml, role_of, serialize
from oodnas.errors import DataError
from oodnas.translation.text.spans import Kind

_TEXT_PARTS = regex.compile(r"word/(?:document|header|footer|footnotes|endnotes|comments)\d*\.xml")
_OTHER_PARTS = regex.compile(r"word/(?:styles|fontTable|(?P<drawing>diagrams/data|charts/chart)\d*)\.xml")
_MOST_EXPANSION, _FREE_SIZE = 100, 2**24  # times the file's size, beyond these bytes. Real documents reach about 30
_SPACE = "{http://www.w3.org/XML/1998/namespace}space"
_CONTAINERS = ("hyperlink", "smartTag", "ins", "moveTo", "customXml", "dir", "bdo", "sdt", "sdtContent")
_CHARACTERS = {"noBreakHyphen": "\u2011", "softHyphen": "", "lastRenderedPageBreak": "", "proofErr": ""}
_KINDS = {
    **dict.fromkeys(("tab", "ptab", "br", "cr", "fldChar", "instrText"), Kind.BREAK),
    **dict.fromkeys(("sym", "fldSimple", "oMath", "oMathPara", "ruby"), Kind.NOUN),
}
_DESCRIPTIONS = {  # the attributes that people read
    **dict.fromkeys(("docPr", "cNvPr"), ("descr", "title")),
    **dict.fromkeys(("tblCaption", "tblDescription"), ("val",)),
    "shape": ("alt",),
    "textpath": ("string",),
    "hyperlink": ("tooltip",),
}
_WORDS_OF_A_CHART = "//text()[not(parent::*[local-name()='f' or local-name()='formatCode'])]"
_RANGE_END = regex.compile(r"(bookmark|commentRange|perm|moveToRange)(Start|End)")
_FIELD_OF_PROSE = regex.compile(r"\s*(?:HYPERLINK|FORMTEXT|REF(?!.*\\[nrw]))\b")  # those switches give a number
_NO_LOOK = ("lang", "noProof")  # Word splits runs by these, though they look alike


class _Leaf(NamedTuple):
    """A child of a run, with that run's properties. Or a child of the paragraph that is no run."""

    element: Element
    properties: Element | None = None
    in_run: bool = True
    kept_as: str = ""  # why its text is not translated

    @property
    def text(self) -> str | None:
        name = local_name(self.element)
        return (self.element.text or "") if name == "t" else _CHARACTERS.get(name)

    @property
    def look(self) -> tuple[bytes, ...]:
        properties = () if self.properties is None else self.properties
        looks = (etree.tostring(one, with_tail=False) for one in properties if local_name(one) not in _NO_LOOK)
        return self.kept_as.encode(), *looks

    @property
    def role(self) -> str:
        return "" if self.properties is None else role_of(value(self.properties.find("{*}vertAlign")))


class _Scope(NamedTuple):
    """What an OPEN code begins: other formatting, perhaps inside an element or between the ends of a field."""

    properties: Element | None
    container: Element | None = None
    leaves: tuple[_Leaf, ...] = ()


class Docx(Document):
    why_empty = "If its pages are scanned pictures, turn them into text with an OCR program first."

    def read(self) -> None:
        try:
            archive = zipfile.ZipFile(io.BytesIO(self.content))
            size = sum(entry.file_size for entry in archive.infolist())
            if size > min(max(_MOST_EXPANSION * len(self.content), _FREE_SIZE), 4 * MAX_SIZE):
                raise DataError(f"{self.file} expands to {size >> 20:,} MiB, far more than a real document. Check it.")
            self._parts = {entry: archive.read(entry) for entry in archive.infolist()}
        except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, OSError, ValueError) as error:
            raise self.damaged("as a Word document", error, "Save it from Word as .docx, with no password.") from error
        texts = {entry: part for entry, part in self._parts.items() if _TEXT_PARTS.fullmatch(entry.filename)}
        if not any(entry.filename.startswith("word/document") for entry in texts):
            raise self.damaged("as a Word document", "it has no word/document.xml", "Save it from Word as .docx.")
        self._trees = {entry: parse_xml(self, part, "as a Word document") for entry, part in texts.items()}
        if any(tree.find(".//{*}altChunk") is not None for tree in self._trees.values()):
            raise DataError(f"{self.file} holds text that Word has yet to import. Open it in Word, and save it again.")
        others = {found: part for one, part in self._parts.items() if (found := _OTHER_PARTS.fullmatch(one.filename))}
        roots = {found[0]: parse_xml(self, part, "as a Word document").getroot() for found, part in others.items()}
        self._styles = Styles(roots | {one.filename: tree.getroot() for one, tree in self._trees.items()}, self)
        self._paragraphs: list[tuple[Element, Element | None, Segment]] = []
        self._descriptions: list[tuple[Element, str, Segment]] = []
        for tree in self._trees.values():
            for paragraph in tree.iter(tag(tree.getroot(), "p")):
                self._style = value(paragraph.find("{*}pPr/{*}pStyle"))
                if any(map(_is_bound, paragraph.iterancestors("{*}sdt"))):
                    self.leave(_words(paragraph))
                else:
                    properties, content = self._content(list(self._leaves(paragraph)))
                    self._paragraphs.append((paragraph, properties, self.segment(content)))
        for tree in self._trees.values() if self.segments else ():  # a file of scanned pages stays an error
            for element in tree.iter(*(f"{{*}}{name}" for name in _DESCRIPTIONS)):
                names = _DESCRIPTIONS[local_name(element)]
                keys = (key for key in element.attrib if etree.QName(key).localname in names)
                self._descriptions += [(element, key, self.segment([element.get(key)])) for key in keys]
        for drawing in (roots[found[0]] for found in others if found["drawing"]):
            self.leave(" ".join(drawing.xpath(_WORDS_OF_A_CHART)))

    def render(self) -> bytes:
        for element, key, segment in self._descriptions:
            element.set(key, "".join(map(str, segment.translation or segment.source)))
        for paragraph, properties, segment in self._paragraphs:
            if segment.translation is not None:
                _rebuild(paragraph, properties, segment.translation, self._styles)
        output = io.BytesIO()
        with zipfile.ZipFile(output, "w") as archive:
            for entry, part in self._parts.items():
                archive.writestr(entry, serialize(self._trees[entry]) if entry in self._trees else part)
        return output.getvalue()

    def _leaves(self, parent: Element) -> Iterator[_Leaf]:
        for child in parent:
            if local_name(child) == "r":
                properties = child.find("{*}rPr")
                kept_as = self._styles.kept_as(properties, self._style)
                yield from (_Leaf(one, properties, True, kept_as) for one in child if not _is_properties(one))
            elif not _is_properties(child):
                yield _Leaf(child, in_run=False)

    def _content(self, leaves: list[_Leaf]) -> tuple[Element | None, Content]:
        """Return the formatting that most of the text has, and the content, in which any other is a pair of codes."""
        texts = [leaf for leaf in leaves if leaf.text and not leaf.kept_as]
        sizes: Counter[tuple[bytes, ...]] = Counter()
        for leaf in texts:
            sizes[leaf.look] += 0 if leaf.role else len((leaf.text or "").strip())
        usual = max(texts, key=lambda leaf: sizes[leaf.look], default=None)
        content: Content = []
        items = (item for item in _with_fields_whole(leaves) if isinstance(item, list) or item.text != "")
        for look, group in groupby(items, lambda item: item.look if isinstance(item, _Leaf) and item.text else None):
            if look is None:
                for item in group:
                    content += self._field(item) if isinstance(item, list) else self._other(item)
                continue
            run = [item for item in group if isinstance(item, _Leaf)]
            first, text, is_usual = run[0], "".join(leaf.text or "" for leaf in run), usual and look == usual.look
            if not is_usual and text.isspace() and len(text) > 2:  # such as an underlined blank in a form
                content.append(Code(Kind.NOUN, tuple(run)))
            elif is_usual or text.isspace():
                content.append(text)
            elif first.kept_as:
                content += self._kept(run, text)
            else:
                content += _inside(_Scope(first.properties), [text], role=first.role)
        properties = usual and usual.properties
        return properties, list(_with_ranges_paired(content, properties))

    def _kept(self, run: list[_Leaf], text: str) -> Content:
        """Keep these runs. Count hidden text, and text labelled as another language, since Word guesses labels."""
        kept_as = run[0].kept_as
        self.keeps_text |= kept_as == "marked"
        if kept_as in ("hidden", "foreign"):
            self.leave(text)
        if kept_as == "hidden":
            return [Code(Kind.ANCHOR, tuple(run))]
        before, words, after = text.partition(text.strip())  # the translator places the spaces around it
        leaf = run[0]._replace(element=_text_element(run[0].element, words))
        kind = Kind.MARK if kept_as == "picture" else Kind.NOUN
        return [before, Code(kind, (leaf,), role="symbol" * (kept_as == "symbol")), after]

    def _other(self, leaf: _Leaf) -> Content:
        name = local_name(leaf.element)
        if name == "sdt" and _is_bound(leaf.element):
            self.leave(_words(leaf.element))
            return [Code(Kind.NOUN, (leaf,))]
        if name and not leaf.in_run and (name in _CONTAINERS or _FIELD_OF_PROSE.match(value(leaf.element, "instr"))):
            properties, content = self._content(list(self._leaves(leaf.element)))
            return _inside(_Scope(properties, leaf.element), content)
        return [Code(_KINDS.get(name, Kind.ANCHOR), (leaf,), role="symbol" * (name == "sym"))]

    def _field(self, leaves: list[_Leaf]) -> Content:
        """Keep a field whole unless it holds prose. Word writes the text of most, such as a page number."""
        marks = [_field_mark(leaf) for leaf in leaves]
        instruction = "".join(leaf.element.text or "" for leaf in leaves if local_name(leaf.element) == "instrText")
        if not _FIELD_OF_PROSE.match(instruction) or "separate" not in marks:
            return [Code(Kind.NOUN if "separate" in marks else Kind.ANCHOR, tuple(leaves))]
        start = marks.index("separate") + 1
        properties, content = self._content(leaves[start:-1])
        if not any(isinstance(part, str) and part.strip() for part in content):  # an empty field of a form
            return [Code(Kind.NOUN, tuple(leaves))]
        return _inside(_Scope(properties, leaves=tuple(leaves[:start])), content, (leaves[-1],))


def _is_properties(element: Element) -> bool:
    return local_name(element).endswith("Pr")


def _is_bound(control: Element) -> bool:
    """Word fills such a control anew from the document's data, which would undo a translation."""
    return control.find("{*}sdtPr/{*}dataBinding") is not None


def _words(element: Element) -> str:
    return "".join(text.text or "" for text in element.iter("{*}t"))


def _inside(scope: _Scope, content: Content, after: tuple[_Leaf, ...] = (), role: str = "") -> Content:
    return [Code(Kind.OPEN, scope, role=role), *content, Code(Kind.CLOSE, after)]


def _with_ranges_paired(content: Content, properties: Element | None) -> Iterator[str | Code]:
    """Make a pair of a comment's or a bookmark's ends. If two ranges overlap, the first is extended over both."""

    def end_of(part: str | Code) -> tuple[str, str]:
        """Return the name of the range, and Start or End."""
        element = part.value[0].element if isinstance(part, Code) and part.kind is Kind.ANCHOR else None
        if element is not None and local_name(element) == "commentReference":
            return f"commentRange {value(element, 'id')}", "Reference"
        found = None if element is None else _RANGE_END.fullmatch(local_name(element))
        return (f"{found[1]} {value(element, 'id')}", found[2]) if found else ("", "")

    ends = list(map(end_of, content))
    codes = {end: part for end, part in zip(ends, content, strict=True) if isinstance(part, Code)}
    opened: dict[str, bool] = {}  # whether each has reached its end
    paired = set()
    for (name, side), part in zip(ends, content, strict=True):
        if side == "Start" and (name, "End") in codes and codes[name, side] is part:
            opened[name] = False
            paired.add(name)
            yield Code(Kind.OPEN, _Scope(properties, leaves=codes[name, side].value))
        elif name not in paired:
            yield part
        elif side == "End" and name in opened:
            opened[name] = True
        while opened and opened[last := next(reversed(opened))]:
            del opened[last]
            own = (codes.get((last, side)) for side in ("End", "Reference"))
            yield Code(Kind.CLOSE, tuple(leaf for code in own if code for leaf in code.value))


def _field_mark(leaf: _Leaf) -> str | None:
    return value(leaf.element, "fldCharType") if local_name(leaf.element) == "fldChar" else None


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


def _rebuild(paragraph: Element, properties: Element | None, content: Content, styles: Styles) -> None:
    """Elements are moved, and never copied, since a text box among them has paragraphs of its own to rebuild."""
    scopes = [(_emptied(paragraph), properties)]
    styles.label_paragraph(paragraph)

    def add(leaf: _Leaf) -> None:
        parent = etree.SubElement(scopes[-1][0], tag(paragraph, "r")) if leaf.in_run else scopes[-1][0]
        parent.extend([leaf.element] if leaf.properties is None else [deepcopy(leaf.properties), leaf.element])

    for part in filter(None, content):
        if isinstance(part, str):
            own = paragraph.makeelement(tag(paragraph, "rPr")) if scopes[-1][1] is None else deepcopy(scopes[-1][1])
            styles.label_run(own)
            add(_Leaf(_text_element(paragraph, part), own))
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


def _text_element(neighbour: Element, text: str) -> Element:
    element = neighbour.makeelement(tag(neighbour, "t"), {_SPACE: "preserve"})
    element.text = text
    return element


def _emptied(element: Element) -> Element:
    element[:] = [child for child in element if _is_properties(child)]
    return element

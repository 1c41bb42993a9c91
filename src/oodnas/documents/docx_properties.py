"""The properties of Word's runs and paragraphs: those that keep text from translation, and language and direction."""

from collections import Counter
from collections.abc import Iterator, Mapping
from copy import deepcopy

import regex
from lxml import etree

from oodnas.corpora.languages import usual_script
from oodnas.documents.html_tags import SYMBOL_FONT
from oodnas.documents.segments import Document
from oodnas.documents.xml import Element, local_name

_CODE_STYLE = regex.compile(r"(?i)(?:source|html|inline)? ?(?:code|verbatim|preformatted) ?(?:block|char)?|macro ?text")
_MARKED_STYLE = regex.compile(r"(?i)do ?not ?translate|no ?translate|tw4win(?:ex|in)ternal")
# Word requires properties in a fixed order. Each list has those that we add, and all that must come after them.
_ORDER = {
    "rPr": "rtl cs em lang eastAsianLayout specVanish oMath rPrChange",
    "pPr": "bidi adjustRightInd snapToGrid spacing ind contextualSpacing mirrorIndents suppressOverlap jc "
    "textDirection textAlignment textboxTightWrap outlineLvl divId cnfStyle rPr sectPr pPrChange",
}
_LONGEST_CHAIN = 20  # of styles that are based on each other
_MOST = 0.75  # of the text. A language label that covers more is the author's default, and marks nothing


def tag(element: Element, name: str) -> str:
    """Return the name in this element's namespace."""
    return f"{{{etree.QName(element).namespace}}}{name}"


def value(element: Element | None, attribute: str = "val") -> str:
    return "" if element is None else str(element.get(tag(element, attribute), ""))


class Styles:
    def __init__(self, parts: Mapping[str, Element], document: Document) -> None:
        """`parts` holds the root of each part, by its name in the archive."""
        self.document, (self.source, self.target) = document, document.languages
        self._is_rtl, self._changes_direction = document.directions[1] == "rtl", len(set(document.directions)) > 1
        styles, fonts = (parts.get(f"word/{name}.xml", etree.Element("none")) for name in ("styles", "fontTable"))
        self._styles = {value(style, "styleId"): style for style in styles.iterfind("{*}style")}
        self._symbol_fonts = {value(font, "name") for font in fonts if value(font.find("{*}charset")) == "02"}
        sizes: Counter[str] = Counter()
        for text in (text for name, root in parts.items() if "word/document" in name for text in root.iter("{*}t")):
            sizes[value(text.getparent().find("{*}rPr/{*}lang"))] += len(text.text or "")
        self._defaults = {label for label, size in sizes.items() if size > _MOST * sizes.total()}
        self._defaults.add(value(styles.find("{*}docDefaults//{*}lang")))
        self._reasons: dict[tuple[bytes, str], str] = {}

    def kept_as(self, properties: Element | None, paragraph_style: str) -> str:
        """Return why a run is not translated: symbol, picture, code, marked, hidden or foreign. Or else nothing."""
        key = b"" if properties is None else etree.tostring(properties), paragraph_style
        if key not in self._reasons:
            self._reasons[key] = self._reason(properties, paragraph_style)
        return self._reasons[key]

    def _reason(self, properties: Element | None, paragraph_style: str) -> str:
        own = [] if properties is None else [properties]
        names = [*(value(one.find("{*}rStyle")) for one in own), paragraph_style]
        styles = [style for name in names for style in self._chain(name)]
        names += [value(style.find("{*}name")) for style in styles]
        layers = [*own, *(one for style in styles for one in style.iterfind("{*}rPr"))]

        def first(name: str, attribute: str) -> str:
            return next(filter(None, (value(layer.find(f"{{*}}{name}"), attribute) for layer in layers)), "")

        if (font := first("rFonts", "ascii")) in self._symbol_fonts - {""} or regex.match(SYMBOL_FONT, font):
            return "symbol" if font.lower().startswith("symbol") else "picture"
        if any(map(_CODE_STYLE.fullmatch, names)):
            return "code"
        if any(map(_MARKED_STYLE.fullmatch, names)):
            return "marked"
        hidden = next((one for layer in layers for one in layer.iterfind("{*}vanish")), None)
        if hidden is not None and value(hidden) not in ("0", "false", "off"):
            return "hidden"
        label = value(own[0].find("{*}lang")) if own else ""
        is_labelled = label not in self._defaults and usual_script(self.source) in ("Latn", "Cyrl", "Grek")
        return "foreign" if is_labelled and self.document.is_foreign(label) else ""

    def _chain(self, name: str) -> Iterator[Element]:
        for _ in range(_LONGEST_CHAIN):
            if (style := self._styles.get(name)) is not None:
                yield style
                name = value(style.find("{*}basedOn"))

    def label_run(self, properties: Element) -> None:
        """Give translated text its language and direction."""
        label = _child(properties, "lang")
        is_east_asian = usual_script(self.target) in ("Hans", "Hant", "Jpan", "Kore")
        for attribute in ("val", *["bidi"] * self._is_rtl, *["eastAsia"] * is_east_asian):
            label.set(tag(label, attribute), self.document.label)
        self._set_direction(properties, "rtl")
        for name in ("b", "i", "sz") if self._is_rtl else ():  # right-to-left text has its own bold, italics and size
            if (one := properties.find(f"{{*}}{name}")) is not None and properties.find(f"{{*}}{name}Cs") is None:
                one.addnext(twin := deepcopy(one))
                twin.tag += "Cs"

    def label_paragraph(self, paragraph: Element) -> None:
        if self._changes_direction and paragraph.find("{*}pPr") is None:
            paragraph.insert(0, paragraph.makeelement(tag(paragraph, "pPr")))
        for properties in paragraph.iterfind("{*}pPr"):
            self._set_direction(properties, "bidi")
        for mark in paragraph.iterfind("{*}pPr/{*}rPr"):  # the paragraph mark's, which new text inherits
            self.label_run(mark)

    def _set_direction(self, properties: Element, name: str) -> None:
        if self._changes_direction:
            switch = _child(properties, name)
            switch.attrib.clear()
            switch.attrib.update({} if self._is_rtl else {tag(switch, "val"): "0"})


def _child(properties: Element, name: str) -> Element:
    """Return this property, which is added in its place if it is missing."""
    if (child := properties.find(f"{{*}}{name}")) is None:
        later = _ORDER[local_name(properties)].partition(name)[2].split()
        namespace = etree.QName(properties).namespace
        is_later = (local_name(one) in later or (local_name(one) and namespace not in one.tag) for one in properties)
        child = properties.makeelement(tag(properties, name))
        properties.insert([*map(bool, is_later), True].index(True), child)
    return child

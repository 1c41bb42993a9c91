"""XLIFF's inline elements as codes."""

from collections.abc import Iterator

import regex

from oodnas.documents.html_tags import kind_of_tag
from oodnas.documents.labels import is_foreign
from oodnas.documents.segments import Code, Content, grouped
from oodnas.documents.xml import Element, content_of, local_name, role_of
from oodnas.translation.text.spans import Kind

LANG = "{http://www.w3.org/XML/1998/namespace}lang"
_OPENING, _CLOSING = ("bpt", "bx", "sc", "sm"), ("ept", "ex", "ec", "em")
_TAG = regex.compile(r"\s*<(/?)([A-Za-z][\w:.-]*+|\d+)[^<>]*(?<!/)>\s*")
_NAMED_END = regex.compile(r"(?:START|(CLOSE|END))_(\w+?)(?:_\d+)?")  # as Angular names the tags that it takes out


class Unit:
    """Reads the sources of one unit. In XLIFF 2, `<sm>` and `<em>` may mark text to keep across segments."""

    def __init__(self, unit: Element, language: str) -> None:
        self.language = language
        self.keeps_text = False
        self._data = {data.get("id"): data.text for data in unit.iterfind("{*}originalData/{*}data")}
        self._keeping: str | None = None  # the id of the marker that began to keep text

    def content(self, source: Element) -> Iterator[str | Code]:
        kept: Content = []
        for part in content_of(source, self._code_of):
            marker: Element = part.value if isinstance(part, Code) else None
            name = "" if marker is None else local_name(marker)
            if name == "sm" and self._keeping is None and self._is_marked(marker):
                self._keeping = marker.get("id")
            if self._keeping is None:
                yield part
                continue
            kept.append(part)
            if name == "em" and marker.get("startRef") == self._keeping:
                yield grouped(Kind.NOUN, kept)
                kept, self._keeping = [], None
        yield from [grouped(Kind.BREAK, kept)] if kept else []

    def _is_marked(self, element: Element) -> bool:
        is_marked = element.get("mtype") == "protected" or element.get("translate") == "no"
        is_marked = is_marked or is_foreign(element.get(LANG, ""), self.language)
        self.keeps_text |= is_marked
        return is_marked

    def _code_of(self, element: Element) -> Code | None:
        name = local_name(element)
        if name != "sm" and self._is_marked(element):
            return Code(Kind.NOUN, element)
        if name in ("g", "pc", "mrk"):
            return None
        original = element.get("equiv-text") or element.get("disp") or self._data.get(element.get("dataRef"))
        tag = _TAG.fullmatch(original or element.text or "")
        tag_name = (tag[2] if tag else element.get("ctype", "").removeprefix("x-")).lower()
        if name in (*_OPENING, *_CLOSING):
            pair = element.get("startRef") or element.get("rid") or element.get("id")
            return Code(Kind.OPEN if name in _OPENING else Kind.CLOSE, element, f"id {pair}", role_of(tag_name))
        if name in ("it", "cp") or tag_name in ("lb", "pb", "br") or element.get("subType") in ("xlf:lb", "xlf:pb"):
            return Code(Kind.BREAK, element)
        if end := _NAMED_END.fullmatch(element.get("equiv") or element.get("id") or "") or tag:
            kind = kind_of_tag(tag_name or end[2], bool(end[1])) or Kind.BREAK
            return Code(kind, element, end[2].lower(), role_of(tag_name), alone=Kind.NOUN)
        return Code(Kind.NOUN, element)

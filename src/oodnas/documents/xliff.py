"""XLIFF 1.2 and 2. Only what nobody has translated gets a target, and that target is marked as needing review."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from copy import deepcopy

import regex

from oodnas.corpora.formats.streams import InputFile
from oodnas.corpora.languages import same_language
from oodnas.corpora.text import Languages, Pair, tidy
from oodnas.documents.html_tags import kind_of_tag
from oodnas.documents.messages import Message
from oodnas.documents.segments import Code, Content, Document, Segment, with_wraps
from oodnas.documents.xml import Element, content_of, fill, local_name, parse_xml, role_of, serialize
from oodnas.errors import DataError
from oodnas.translation.text.spans import Kind

_SPACE = "{http://www.w3.org/XML/1998/namespace}space"
_UNTOUCHED = ("new", "needs-translation", "initial")  # the states in which a copy of the source is no translation
_DONE = ("reviewed", "signed-off", "final")
_OPENING, _CLOSING = ("bpt", "bx", "sc", "sm"), ("ept", "ex", "ec", "em")
_TAG = regex.compile(r"\s*<(/?)([A-Za-z][\w:.-]*+|\d+)[^<>]*(?<!/)>\s*")
_NAMED_END = regex.compile(r"(?:START|(CLOSE|END))_(\w+?)(?:_\d+)?")  # as Angular names the tags that it takes out


class Xliff(Document):
    def read(self) -> None:
        self._tree = parse_xml(self, self.content, "XLIFF")
        root = self._tree.getroot()
        if local_name(root) != "xliff":
            raise self.damaged("XLIFF", "its root is not <xliff>", "Check the file, or --format.")
        self._is_2 = root.get("version", "").startswith("2")
        self._holders = [root] if self._is_2 else root.findall("{*}file")  # the elements that state the languages
        self._attributes = ("srcLang", "trgLang") if self._is_2 else ("source-language", "target-language")
        for holder in self._holders:
            for attribute, ours in zip(self._attributes, self.languages, strict=True):
                if (stated := holder.get(attribute)) and not same_language(stated, ours):
                    raise self.wrong_language(attribute, stated)
        self._gaps: list[tuple[Element, dict[str | None, Message]]] = []  # each unit's, by the id of a <mrk> segment
        for parent in root.iter("{*}unit" if self._is_2 else "{*}trans-unit"):
            self._data = {data.get("id"): data.text for data in parent.iterfind("{*}originalData/{*}data")}
            self._keeping: str | None = None  # the id of the <sm> that began to keep text
            for unit in parent.iterchildren("{*}segment", "{*}ignorable") if self._is_2 else [parent]:
                self._gaps.append((unit, self._gaps_of(unit)))

    def render(self) -> bytes:
        for holder in self._holders:
            holder.set(self._attributes[1], holder.get(self._attributes[1]) or self.label)
        for file in self._tree.iterfind("{*}file") if self._is_2 and self.directions[1] == "rtl" else ():
            file.set("trgDir", file.get("trgDir") or "rtl")
        for unit, gaps in self._gaps:
            texts = {mid: one.translation() if one.is_prose else one.segment.source for mid, one in gaps.items()}
            if any(texts[mid] is not None and one.segment.has_text for mid, one in gaps.items()):
                parts = {None: (target := _target_of(unit)), **_parts(target)}
                for mid, translation in texts.items():
                    if translation is not None:
                        fill(parts[mid], translation)
                self._mark_for_review(unit, target)
                if note := "\n".join(one.segment.note for one in gaps.values() if one.segment.note):
                    self._add_note(unit, target, note)
        return serialize(self._tree)

    def _gaps_of(self, unit: Element) -> dict[str | None, Message]:
        source, target = _source_of(unit), unit.find("{*}target")
        if source is None:
            raise self.damaged("XLIFF", f"the unit at line {unit.sourceline} has no <source>")
        state = unit.get("state") or (None if target is None else target.get("state"))
        parts = _parts(source) or {None: source}
        contents = {mid: list(self._content(part)) for mid, part in parts.items()}  # first: markers span segments
        if local_name(unit) == "ignorable" or unit.get("approved") == "yes" or state in _DONE:
            return {}
        if _inherited(unit, "translate") == "no" or _is_locked(unit) or self.keeps(source.attrib):
            self.keeps_text = True
            for inner in source.iterfind(".//*[@translate='yes']"):
                self.leave(_text(inner), inner.sourceline)
            return {}
        locks = filter(_is_locked, unit.iterfind("{*}seg-defs/*"))
        locked = {one.get("id", "").replace(" ", "_x0020_") for one in locks}
        self.keeps_text |= bool(locked)
        theirs = {} if target is None else {None: target, **_parts(target)}
        gaps, has_no_target = {}, _is_empty(target)
        for mid, part in parts.items():
            if mid in locked:
                continue
            is_copy = mid in theirs and _text(theirs[mid]) == _text(part)
            if has_no_target or (mid in theirs and _is_empty(theirs[mid])) or (is_copy and state in _UNTOUCHED):
                gaps[mid] = self._message(part, contents[mid])
            elif mid not in theirs or state in _UNTOUCHED[:2] or (is_copy and not state and " " in _text(part)):
                self.leave(_text(part), part.sourceline)  # its target may be out of date, or a tool's copy
        return gaps

    def _message(self, source: Element, content: Content) -> Message:
        for inner in source.iter("{*}sub"):  # text inside a code, such as a picture's description
            self.leave(_text(inner), inner.sourceline)
        is_flowing = _inherited(source, _SPACE) != "preserve"
        return Message(self, with_wraps(content) if is_flowing else content, source.sourceline)

    def _content(self, source: Element) -> Iterator[str | Code]:
        """In XLIFF 2, `<sm>` and `<em>` may mark text to keep, even across the segments of a unit."""
        kept: Content = []
        for part in content_of(source, self._code_of):
            marker: Element = part.value if isinstance(part, Code) else None
            name = "" if marker is None else local_name(marker)
            if name == "sm" and self._keeping is None and self.keeps(marker.attrib):
                self._keeping = marker.get("id")
            if self._keeping is None:
                yield part
                continue
            kept.append(part)
            if name == "em" and marker.get("startRef") == self._keeping:
                yield Code(Kind.NOUN, parts=kept)
                kept, self._keeping = [], None
        yield from [Code(Kind.BREAK, parts=kept)] if kept else []

    def _code_of(self, element: Element) -> Code | None:
        name = local_name(element)
        if name != "sm" and self.keeps(element.attrib):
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
            kind = kind_of_tag(tag_name or end[2], bool(end[1]))
            return Code(kind, element, end[2].lower(), role_of(tag_name), alone=Kind.NOUN)
        return Code(Kind.NOUN, element)

    def _mark_for_review(self, unit: Element, target: Element) -> None:
        if self._is_2:  # tools, and our own corpus reader, take "translated" for a person's work
            unit.attrib.update({"state": "initial", "subState": "oodnas:needs-review"})
        else:
            target.attrib.update({"state": "needs-review-translation", "state-qualifier": "mt-suggestion"})

    def _add_note(self, unit: Element, target: Element, text: str) -> None:
        """XLIFF 1.2 has its notes after the target. XLIFF 2 has them together, before the unit's segments."""
        space, parent = target.tag.removesuffix("target"), unit.getparent()
        note = unit.makeelement(f"{space}note", {"category" if self._is_2 else "from": "oodnas"})
        note.text = text
        if not self._is_2:
            target.addnext(note)
            note.tail, target.tail = target.tail, target.getprevious().tail
        elif (notes := parent.find(f"{space}notes")) is not None:
            notes.append(note)
        else:
            first = next(parent.iterchildren("{*}originalData", "{*}segment", "{*}ignorable"))
            first.addprevious(notes := unit.makeelement(f"{space}notes"))
            notes.append(note)


class _Edited(Xliff):
    """Reads the `pairs` of source and target that have placeholders, by their text without those."""

    def read(self) -> None:
        self.pairs: dict[tuple[str, ...], Pair] = {}
        super().read()

    def _gaps_of(self, unit: Element) -> dict[str | None, Message]:
        source, target = _source_of(unit), unit.find("{*}target")
        if source is not None and target is not None:
            theirs = {None: target, **_parts(target)}
            for mid, part in (_parts(source) or {None: source}).items():
                sides = [Segment(list(self._content(side))) for side in (part, theirs.get(mid, target))]
                if any(isinstance(one, Code) and one.kind is Kind.NOUN for one in sides[0].source):
                    self.pairs[_letters(side.text for side in sides)] = _spelled(sides[0]), _spelled(sides[1])
        return {}


def with_placeholders(pairs: list[Pair], file: InputFile, languages: Languages) -> list[Pair]:
    """Put back the placeholders that reading `file` as a corpus dropped. Each is written as its id in backticks."""
    with suppress(DataError):  # a corpus may go in the other direction, and a document may not
        whole = _Edited(file, languages).pairs
        return [whole.get(_letters(pair), pair) for pair in pairs]
    return pairs


def _letters(texts: Iterable[str]) -> tuple[str, ...]:
    return tuple("".join(tidy(text).split()) for text in texts)


def _spelled(segment: Segment) -> str:
    def text(code: Code) -> str:
        return f"`{code.value.get('id')}`" if code.kind is Kind.NOUN else " " * (code.kind is Kind.BREAK)

    return " ".join(tidy("".join(part if isinstance(part, str) else text(part) for part in segment.source)).split())


def _inherited(element: Element, attribute: str) -> str | None:
    return next(filter(None, (one.get(attribute) for one in (element, *element.iterancestors()))), None)


def _is_locked(element: Element) -> bool:
    """Each CAT tool has its own namespace for this attribute."""
    values = (value for key, value in element.items() if key.rpartition("}")[2] == "locked")
    return any(value.lower() in ("locked", "true", "yes", "1") for value in values)


def _source_of(unit: Element) -> Element | None:
    segmented = unit.find("{*}seg-source")
    return unit.find("{*}source") if segmented is None else segmented


def _parts(side: Element) -> dict[str | None, Element]:
    """Return the segments that a CAT tool has marked in a unit of XLIFF 1.2."""
    return {mark.get("mid"): mark for mark in side.iter("{*}mrk") if mark.get("mtype") == "seg" and mark.get("mid")}


def _text(element: Element) -> str:
    return "".join(element.itertext()).strip()


def _is_empty(target: Element | None) -> bool:
    return target is None or not (_text(target) or len(target))


def _target_of(unit: Element) -> Element:
    """Return the unit's target. An empty one starts as a copy of the source, with the same marked segments."""
    source, target = _source_of(unit), unit.find("{*}target")
    assert source is not None
    if target is None:
        target = source.makeelement(source.tag.replace("seg-source", "source").removesuffix("source") + "target")
        target.attrib.update({key: value for key, value in source.items() if key == _SPACE})
        source.addnext(target)
        previous = source.getprevious()
        source.tail, target.tail = unit.text if previous is None else previous.tail, source.tail or target.tail
    if _is_empty(target):
        target.text, target[:] = source.text, [deepcopy(child) for child in source]
    return target

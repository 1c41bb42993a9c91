"""XLIFF 1.2 and 2. Only what nobody has translated gets a target, and that target is marked as needing review."""

from copy import deepcopy

import regex

from oodnas.corpora.languages import same_language
from oodnas.documents.labels import direction, is_foreign, language_tag
from oodnas.documents.messages import Message, Resources
from oodnas.documents.segments import Code, Content
from oodnas.documents.xliff_codes import LANG, Unit
from oodnas.documents.xml import Element, fill, local_name, parse_xml, serialize
from oodnas.errors import DataError
from oodnas.translation.text.spans import Kind

_SPACE = "{http://www.w3.org/XML/1998/namespace}space"
_UNTOUCHED = ("new", "needs-translation", "initial")  # the states in which a copy of the source is no translation
_DONE = ("reviewed", "signed-off", "final")
_LINE_END = regex.compile(r"([ \t]*+\n\s*+)")


class Xliff(Resources):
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
                    raise DataError(
                        f'{self.file} has {attribute}="{stated[:40]}", and the model translates {self.languages[0]} to '
                        f"{self.languages[1]}. Use another model, or correct the file."
                    )
        self._gaps: list[tuple[Element, dict[str | None, Message]]] = []  # each unit's, by the id of a <mrk> segment
        for parent in root.iter("{*}unit" if self._is_2 else "{*}trans-unit"):
            reader = Unit(parent, self.languages[0])
            for unit in parent.iterchildren("{*}segment", "{*}ignorable") if self._is_2 else [parent]:
                if gaps := self._gaps_of(unit, reader):
                    self._gaps.append((unit, gaps))
            self.keeps_text |= reader.keeps_text

    def render(self) -> bytes:
        for holder in self._holders:
            holder.set(self._attributes[1], holder.get(self._attributes[1]) or language_tag(self.languages[1]))
        for file in self._tree.iterfind("{*}file") if self._is_2 and direction(self.languages[1]) == "rtl" else ():
            file.set("trgDir", file.get("trgDir") or "rtl")
        for unit, gaps in self._gaps:
            texts = {mid: one.translation() if one.is_prose else one.segment.source for mid, one in gaps.items()}
            if any(texts[mid] is not None and one.segment.has_text for mid, one in gaps.items()):
                parts = {None: (target := _target_of(unit)), **_parts(target)}
                for mid, translation in texts.items():
                    if translation is not None:
                        fill(parts[mid], translation)
                self._mark_for_review(unit, target)
        return serialize(self._tree)

    def _gaps_of(self, unit: Element, reader: Unit) -> dict[str | None, Message]:
        source, target = _source_of(unit), unit.find("{*}target")
        if source is None:
            raise self.damaged("XLIFF", f"the unit at line {unit.sourceline} has no <source>")
        state = unit.get("state") or (None if target is None else target.get("state"))
        parts = _parts(source) or {None: source}
        contents = {mid: list(reader.content(part)) for mid, part in parts.items()}  # first: markers span segments
        if local_name(unit) == "ignorable" or unit.get("approved") == "yes" or state in _DONE:
            return {}
        if (
            _inherited(unit, "translate") == "no"
            or _is_locked(unit)
            or is_foreign(source.get(LANG, ""), reader.language)
        ):
            self.keeps_text = True
            for inner in source.iterfind(".//*[@translate='yes']"):
                self.leave(_text(inner), inner.sourceline)
            return {}
        locked = {
            one.get("id", "").replace(" ", "_x0020_") for one in unit.iterfind("{*}seg-defs/*") if _is_locked(one)
        }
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
        if _inherited(source, _SPACE) != "preserve":
            parts = (enumerate(_LINE_END.split(part)) if isinstance(part, str) else [(0, part)] for part in content)
            content = [Code(Kind.WRAP, part) if n % 2 else part for own in parts for n, part in own]
        return Message(self, content, source.sourceline)

    def _mark_for_review(self, unit: Element, target: Element) -> None:
        if self._is_2:  # tools, and our own corpus reader, take "translated" for a person's work
            unit.attrib.update({"state": "initial", "subState": "oodnas:needs-review"})
        else:
            target.attrib.update({"state": "needs-review-translation", "state-qualifier": "mt-suggestion"})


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

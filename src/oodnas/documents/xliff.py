"""XLIFF 1.2 and 2. Only what nobody has translated gets a target, and that target is marked as needing review."""

from copy import deepcopy

import regex

from oodnas.data.languages import same_language, standard_code
from oodnas.documents.icu import with_branches_apart
from oodnas.documents.segments import Code, Document, Segment
from oodnas.documents.xml import Element, content_of, fill, local_name, parse_xml, serialize
from oodnas.errors import DataError
from oodnas.text.spans import Kind

_SPACE = "{http://www.w3.org/XML/1998/namespace}space"
_OPENING, _CLOSING = ("bpt", "bx", "sc", "sm"), ("ept", "ex", "ec", "em")
_UNTOUCHED = ("new", "needs-translation", "initial")  # the states in which a copy of the source is no translation
_DONE = ("reviewed", "signed-off", "final")
_LINE_END = regex.compile(r"([ \t]*+\n\s*+)")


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
                    raise DataError(
                        f'{self.file} has {attribute}="{stated[:40]}", and the model translates {self.languages[0]} to '
                        f"{self.languages[1]}. Use another model, or correct the file."
                    )
        self._gaps: list[tuple[Element, dict[str | None, Segment]]] = []  # each unit's, by the id of a <mrk> segment
        for unit in root.iter("{*}segment" if self._is_2 else "{*}trans-unit"):
            if _may_be_translated(unit) and (gaps := self._gaps_of(unit)):
                self._gaps.append((unit, gaps))

    def render(self) -> bytes:
        for holder in self._holders:
            name = self._attributes[1]
            holder.set(name, holder.get(name) or standard_code(self.languages[1], True).replace("_", "-"))
        for unit, gaps in self._gaps:
            if translated := {mid: one.translation for mid, one in gaps.items() if one.translation is not None}:
                translated |= {mid: one.source for mid, one in gaps.items() if not one.has_text}  # such as a number
                target = _target_of(unit)
                for mid, translation in translated.items():
                    fill(_parts(target)[mid] if mid else target, translation)
                self._mark_for_review(unit, target)
        return serialize(self._tree)

    def _gaps_of(self, unit: Element) -> dict[str | None, Segment]:
        source, target = _source_of(unit), unit.find("{*}target")
        if source is None:
            raise self.damaged("XLIFF", f"the unit at line {unit.sourceline} has no <source>")
        is_untouched = target is not None and (target.get("state") or unit.get("state")) in _UNTOUCHED

        def is_gap(own: Element, theirs: Element | None) -> bool:
            return _is_empty(theirs) or (is_untouched and _text(theirs) == _text(own))

        if parts := _parts(source):
            theirs = {} if target is None else _parts(target)
            wanted = {
                mid: part
                for mid, part in parts.items()
                if _is_empty(target) or (mid in theirs and is_gap(part, theirs[mid]))
            }
        else:
            wanted = {None: source} if is_gap(source, target) else {}
        return {mid: self._segment(part) for mid, part in wanted.items()}

    def _segment(self, source: Element) -> Segment:
        content = list(with_branches_apart(content_of(source, _code_of)))
        if _inherited(source, _SPACE) == "preserve":
            return self.segment(content)
        parts = (enumerate(_LINE_END.split(part)) if isinstance(part, str) else [(0, part)] for part in content)
        return self.segment([Code(Kind.WRAP, part) if n % 2 else part for own in parts for n, part in own])

    def _mark_for_review(self, unit: Element, target: Element) -> None:
        if self._is_2:  # tools, and our own corpus reader, take "translated" for a person's work
            unit.attrib.update({"state": "initial", "subState": "oodnas:needs-review"})
        else:
            target.attrib.update({"state": "needs-review-translation", "state-qualifier": "mt-suggestion"})


def _code_of(element: Element) -> Code | None:
    name = local_name(element)
    if element.get("mtype") == "protected" or element.get("translate") == "no":
        return Code(Kind.NOUN, element)
    if name in ("g", "pc", "mrk"):
        return None
    if name in (*_OPENING, *_CLOSING):
        pair = element.get("startRef") or element.get("rid") or element.get("id")
        return Code(Kind.OPEN if name in _OPENING else Kind.CLOSE, element, f"id {pair}")
    is_break = (
        name in ("it", "cp") or element.get("ctype") in ("lb", "pb") or element.get("subType") in ("xlf:lb", "xlf:pb")
    )
    return Code(Kind.BREAK if is_break else Kind.NOUN, element)


def _inherited(element: Element, attribute: str) -> str | None:
    return next(filter(None, (one.get(attribute) for one in (element, *element.iterancestors()))), None)


def _may_be_translated(unit: Element) -> bool:
    target = unit.find("{*}target")
    state = unit.get("state") or (None if target is None else target.get("state"))
    return _inherited(unit, "translate") != "no" and unit.get("approved") != "yes" and state not in _DONE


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

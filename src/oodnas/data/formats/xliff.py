"""One unit of XLIFF 1.2 or 2, with the additions of Trados and memoQ. Only what a person has confirmed is a pair."""

from xml.etree.ElementTree import Element

from oodnas.data.formats.fields import Wanted
from oodnas.data.formats.markup import LANGUAGE, Versions, attribute, text_of
from oodnas.data.languages import same_language

_DONE = ("translated", "reviewed", "signed-off", "final")
_SUGGESTED = ("fuzzy-match", "mt-suggestion", "tm-suggestion", "leveraged-mt", "id-match", "rejected-")
_CONFIRMED_IN_TRADOS = ("Translated", "ApprovedTranslation", "ApprovedSignOff")
_OPEN_IN_MEMOQ = ("NotStarted", "PartiallyEdited", "MachineTranslated", "AssembledFromFragments", "Rejected")


def xliff_versions(unit: Element, ancestors: list[Element], wanted: Wanted) -> Versions:
    """A file that states only its source language is taken to be translated into the other one asked for."""

    def language(side: Element | None, *names: str) -> str:
        inherited = (ancestor.get(name) for ancestor in reversed(ancestors) for name in names)
        own = "" if side is None else side.get(LANGUAGE, "")
        return own or next(filter(None, inherited), "")

    source, target = unit.find("source"), unit.find("target")
    if source is None:
        return {}
    written_in = language(source, "source-language", "srcLang")
    other = wanted.tgt if same_language(written_in, wanted.src) else wanted.src
    translated_to = language(target, "target-language", "trgLang") or other
    sources, targets = _segments(unit.find("seg-source")), _segments(target)
    unconfirmed = {one.get("id", "") for one in unit.iterfind("seg-defs/seg") if not _is_confirmed(one)}
    if not (sources and targets):  # the unit is then one pair, which is whole only if all its segments are
        is_whole = all(targets.values()) and not unconfirmed
        sources, targets = {"": text_of(source)}, {"": text_of(target)} if target is not None and is_whole else {}
    translate = next(filter(None, (element.get("translate") for element in (unit, *reversed(ancestors)))), "yes")
    if target is None or translate == "no" or _is_open(unit, target):
        targets = {}
    versions = {written_in: sources}
    versions.setdefault(translated_to, {key: "" if key in unconfirmed else targets.get(key, "") for key in sources})
    return versions


def _segments(side: Element | None) -> dict[str, str]:
    marks = () if side is None else (mark for mark in side.iter("mrk") if mark.get("mtype") == "seg")
    return {
        mark.get("mid", str(place)).replace("_x0020_", " "): text_of(mark).strip() for place, mark in enumerate(marks)
    }


def _is_open(unit: Element, target: Element) -> bool:
    """Tools fill such a target with a copy of the source, a fuzzy match or a machine's translation."""
    state, status = target.get("state") or unit.get("state") or "", attribute(unit, "status")
    if state in ("new", "initial") or state.startswith("needs-"):
        return True
    if status in _OPEN_IN_MEMOQ or (status == "PreTranslated" and not _is_full_match(unit)):
        return True
    return (
        state not in _DONE
        and unit.get("approved") != "yes"
        and target.get("state-qualifier", "").startswith(_SUGGESTED)
    )


def _is_confirmed(segment: Element) -> bool:
    level = segment.get("conf", "")
    is_untouched = segment.get("origin") != "interactive" and not level.startswith("Rejected")
    return level in _CONFIRMED_IN_TRADOS or (_is_full_match(segment) and is_untouched)


def _is_full_match(element: Element) -> bool:
    percent = attribute(element, "percent")
    return percent.isdecimal() and int(percent) >= 100

"""TMX, XLIFF 1.2 and 2, and WMT's XML test sets."""

from collections.abc import Iterator
from xml.etree.ElementTree import Element

from oodnas.corpora.formats.fields import UNCONFIRMED, Wanted
from oodnas.corpora.formats.markup import LANGUAGE, Versions, attribute, read_units, text_of
from oodnas.corpora.formats.streams import InputFile
from oodnas.corpora.languages import find_language, same_language, several_kinds, usual_script
from oodnas.corpora.text import Pair, excerpt

_XLIFF_UNITS = ("trans-unit", "segment")

_DONE = ("translated", "reviewed", "signed-off", "final")
_SUGGESTED = ("fuzzy-match", "mt-suggestion", "tm-suggestion", "leveraged-mt", "id-match", "rejected-")
_CONFIRMED_IN_TRADOS = ("Translated", "ApprovedTranslation", "ApprovedSignOff")
_OPEN_IN_MEMOQ = ("NotStarted", "PartiallyEdited", "MachineTranslated", "AssembledFromFragments", "Rejected")


def read_xml(file: InputFile, wanted: Wanted) -> Iterator[Pair]:
    seen: dict[str, None] = {}
    taken: list[tuple[str, str]] = []
    for unit, ancestors in read_units(file, ("tu", "doc", *_XLIFF_UNITS)):
        if unit.tag in _XLIFF_UNITS:
            versions = xliff_versions(unit, ancestors, wanted)
        else:
            versions = _tmx_versions(unit) if unit.tag == "tu" else _wmt_versions(unit)
        seen |= dict.fromkeys(versions)
        src, tgt = (find_language(code, versions, file) or "" for code in wanted.languages)
        source, target = versions[src] if src else {}, versions[tgt] if tgt and tgt != src else {}
        if source and target and (src, tgt) not in taken:
            taken.append((src, tgt))
            _require_one_script(taken, wanted, file)
            wanted.notes.took(f"{wanted.src} from language '{excerpt(src)}', {wanted.tgt} from '{excerpt(tgt)}'")
        if not (wanted.original_only and unit.tag != "tu" and src != next(iter(versions), None)):
            yield from ((source.get(key, ""), target.get(key, "")) for key in source | target)
    if not taken:
        raise wanted.missing(f"{file}, read as TMX, XLIFF or WMT XML,", seen)


def _require_one_script(taken: list[tuple[str, str]], wanted: Wanted, file: InputFile) -> None:
    """Refuse units in different scripts: `zh` matches both zh-CN and zh-TW, which must not be mixed."""
    for code, first, last in zip(wanted.languages, taken[0], taken[-1], strict=True):
        if usual_script(first) != usual_script(last) and not same_language(first, last):
            raise several_kinds(code, [first, last], file)


def _tmx_versions(unit: Element) -> Versions:
    versions: Versions = {}
    for variant in unit.iter("tuv"):
        if (segment := variant.find("seg")) is not None:
            versions.setdefault(variant.get(LANGUAGE) or variant.get("lang", ""), {"": text_of(segment)})
    return versions


def _wmt_versions(document: Element) -> Versions:
    """Return the source, then the first reference in each language."""
    versions: Versions = {}
    for side in (*document.iter("src"), *document.iter("ref")):
        segments = {segment.get("id", str(n)): text_of(segment) for n, segment in enumerate(side.iter("seg"))}
        versions.setdefault(side.get("lang", ""), segments)
    return versions


def xliff_versions(unit: Element, ancestors: list[Element], wanted: Wanted) -> Versions:
    """Return an XLIFF unit's text by language. If no target language is stated, assume the other wanted one."""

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
    if not (sources and targets):  # the unit is one pair, usable only if all its segments are translated
        is_whole = all(targets.values())
        sources, targets = {"": text_of(source)}, {"": text_of(target)} if target is not None and is_whole else {}
        unconfirmed = {""} if unconfirmed else set()
    translate = next(filter(None, (element.get("translate") for element in (unit, *reversed(ancestors)))), "yes")
    if target is not None and (translate == "no" or _is_unfinished(unit, target)):
        unconfirmed = set(targets)
    targets = {key: UNCONFIRMED if key in unconfirmed and text.strip() else text for key, text in targets.items()}
    versions = {written_in: sources}
    versions.setdefault(translated_to, {key: targets.get(key, "") for key in sources})
    return versions


def _segments(side: Element | None) -> dict[str, str]:
    marks = () if side is None else (mark for mark in side.iter("mrk") if mark.get("mtype") == "seg")
    return {
        mark.get("mid", str(place)).replace("_x0020_", " "): text_of(mark).strip() for place, mark in enumerate(marks)
    }


def _is_unfinished(unit: Element, target: Element) -> bool:
    """Whether the translation is unfinished. Tools pre-fill those with the source, a fuzzy match or MT output."""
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

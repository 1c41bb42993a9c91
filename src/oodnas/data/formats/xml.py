"""TMX, XLIFF 1.2 and 2, and WMT's XML test sets."""

from collections.abc import Iterator
from xml.etree.ElementTree import Element

from oodnas.data.formats.fields import Wanted
from oodnas.data.formats.markup import read_units, text_of
from oodnas.data.languages import find_language, same_language, several_kinds, usual_script
from oodnas.data.messages import excerpt
from oodnas.data.streams import InputFile
from oodnas.data.text import Pair

Versions = dict[str, dict[str, str]]  # by language, then by segment

_LANGUAGE = "{http://www.w3.org/XML/1998/namespace}lang"
_XLIFF_UNITS = ("trans-unit", "segment")
_UNTRANSLATED = ("new", "needs-translation")  # tools often fill such a target with a copy of the source


def read_xml(file: InputFile, wanted: Wanted) -> Iterator[Pair]:
    seen: dict[str, None] = {}
    taken: list[tuple[str, str]] = []
    for unit, ancestors in read_units(file, ("tu", "doc", *_XLIFF_UNITS)):
        if unit.tag in _XLIFF_UNITS:
            versions = _xliff_versions(unit, ancestors, wanted)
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
    """`zh` matches both zh-CN and zh-TW, whose units must not be mixed."""
    for code, first, last in zip(wanted.languages, taken[0], taken[-1], strict=True):
        if usual_script(first) != usual_script(last) and not same_language(first, last):
            raise several_kinds(code, [first, last], file)


def _tmx_versions(unit: Element) -> Versions:
    versions: Versions = {}
    for variant in unit.iter("tuv"):
        if (segment := variant.find("seg")) is not None:
            versions.setdefault(variant.get(_LANGUAGE) or variant.get("lang", ""), {"": text_of(segment)})
    return versions


def _xliff_versions(unit: Element, ancestors: list[Element], wanted: Wanted) -> Versions:
    """A file that states only its source language is taken to be translated into the other one asked for."""

    def language(side: Element | None, *names: str) -> str:
        inherited = (ancestor.get(name) for ancestor in reversed(ancestors) for name in names)
        own = "" if side is None else side.get(_LANGUAGE, "")
        return own or next(filter(None, inherited), "")

    source, target = unit.find("source"), unit.find("target")
    if source is None:
        return {}
    written_in = language(source, "source-language", "srcLang")
    other = wanted.tgt if same_language(written_in, wanted.src) else wanted.src
    translated_to = language(target, "target-language", "trgLang") or other
    translation = "" if target is None or target.get("state") in _UNTRANSLATED else text_of(target)
    versions = {written_in: {"": text_of(source)}}
    versions.setdefault(translated_to, {"": translation})
    return versions


def _wmt_versions(document: Element) -> Versions:
    """Return the source, then the first reference in each language."""
    versions: Versions = {}
    for side in (*document.iter("src"), *document.iter("ref")):
        segments = {segment.get("id", str(n)): text_of(segment) for n, segment in enumerate(side.iter("seg"))}
        versions.setdefault(side.get("lang", ""), segments)
    return versions

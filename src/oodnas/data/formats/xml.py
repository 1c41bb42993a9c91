"""TMX, XLIFF 1.2 and 2, and WMT's XML test sets."""

from collections.abc import Iterator
from xml.etree.ElementTree import Element

from oodnas.data.formats.fields import Wanted
from oodnas.data.formats.markup import LANGUAGE, Versions, read_units, text_of
from oodnas.data.formats.xliff import xliff_versions
from oodnas.data.languages import find_language, same_language, several_kinds, usual_script
from oodnas.data.messages import excerpt
from oodnas.data.streams import InputFile
from oodnas.data.text import Pair

_XLIFF_UNITS = ("trans-unit", "segment")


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
    """`zh` matches both zh-CN and zh-TW, whose units must not be mixed."""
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

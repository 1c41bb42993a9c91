"""Translation units in XML: TMX, XLIFF 1.2 and 2, and WMT's test sets."""

import re
from collections.abc import Iterator
from itertools import chain
from typing import Any

import regex
from lxml import etree

from oodnas.corpora.formats.fields import UNCONFIRMED, Wanted
from oodnas.corpora.formats.lines import MAX_LINE, read_text, with_declared_encoding
from oodnas.corpora.formats.streams import InputFile
from oodnas.corpora.languages import find_language, same_language, several_kinds, usual_script
from oodnas.corpora.text import UNSPACED, Pair, excerpt
from oodnas.errors import DataError

Element = Any  # lxml's
Versions = dict[str, dict[str, str]]  # a unit's text, by language and then by segment

SAFE_PARSING = {"resolve_entities": False, "no_network": True}  # by default, lxml loads no DTD
_LANGUAGE = "{http://www.w3.org/XML/1998/namespace}lang"
_XLIFF_UNITS = ("trans-unit", "segment")
_UNITS = ("tu", "doc", *_XLIFF_UNITS)

_MAX_ELEMENTS, _MAX_CHARACTERS = 100_000, 4 * MAX_LINE  # between the ends of two units with text
_HEADERS, _HEADER_ROOM = ("header", "doc-info"), 32  # looser limits: Trados stores the whole original there
_DEEPEST = 100
_FEED = 2**17  # characters; the parser builds all their elements before we can count any

_CODES = ("bpt", "ept", "it", "ut", "bx", "ex", "sc", "ec")  # the original file's formatting, such as bold
_PLACEHOLDERS = ("ph", "x")  # for something that stood between the words, such as an image
_DESCRIBING = ("ctype", "type", "subType", "equiv-text", "equiv", "disp")  # attributes that say what a code stands for
_IS_BREAK = regex.compile(
    r"(?i)(?:^|[ :-])(?:lb|pb|br|tab|li|p)(?= |$)|"
    r"</?(?:\w+:)?(?:br|line-break|p|div|li|t[dhr]|h[1-6]|tab)\b|\\(?:[nt]|par|line|tab)\b"
)
_IS_INSIDE_A_WORD = regex.compile(  # formatting, a soft hyphen, or the mark of a menu's accelerator
    r"(?i)</?(?:[abisu]|em|strong|span|font|su[bp])\b|bold|italic|bookmark|shy\b|wbr|hyphen|\u00ad|^[&_~] "
)
_GAP, _BREAK = "\0", "\1"  # marks for a placeholder and a break; neither can occur in XML
_SPACED = rf"[^\s{_GAP}{_BREAK}{UNSPACED}\u3000-\u303f\uff00-\uffef]"
_PARTING = regex.compile(
    rf"({_SPACED})(?:[{_GAP}{_BREAK}]*{_BREAK}{_GAP}*+|(?<![-(\[/“‘'\"]){_GAP}++(?=\w))(?={_SPACED})"
)

_DONE = ("translated", "reviewed", "signed-off", "final")
_SUGGESTED = ("fuzzy-match", "mt-suggestion", "tm-suggestion", "leveraged-mt", "id-match", "rejected-")
_CONFIRMED_IN_TRADOS = ("Translated", "ApprovedTranslation", "ApprovedSignOff")
_OPEN_IN_MEMOQ = ("NotStarted", "PartiallyEdited", "MachineTranslated", "AssembledFromFragments", "Rejected")


def read_xml(file: InputFile, wanted: Wanted) -> Iterator[Pair]:
    seen: dict[str, None] = {}
    taken: list[tuple[str, str]] = []
    for unit, ancestors in _units(file):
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


def declares_entities(file: InputFile) -> DataError:
    return DataError(f"{file} declares XML entities, which are never expanded. Write their text out.")


def has_entities(root: Element) -> bool:
    return (declarations := root.getroottree().docinfo.internalDTD) is not None and bool(declarations.entities())


def _units(file: InputFile) -> Iterator[tuple[Element, list[Element]]]:
    """Yield each unit and its ancestors. Tags lose their case and namespace. Only one unit is in memory at a time."""
    options = {"huge_tree": True, "remove_comments": True, "remove_pis": True}  # the limits below replace lxml's
    parser = etree.XMLPullParser(("start", "end"), **options, **SAFE_PARSING)
    texts = read_text(with_declared_encoding(file, rb"""<\?xml[^>]{0,200}encoding=["']([\w-]+)"""))
    pieces = (text[start : start + _FEED] for text in texts for start in range(0, len(text), _FEED))
    ancestors: list[Element] = []
    elements, characters, open_units, room = 0, 0, 0, 1  # `room` multiplies the limits
    for piece in chain([next(pieces, "").lstrip()], pieces, [None]):
        characters += len(piece or "")
        for event, element in _parse(piece, parser, file):
            if event == "start":
                if not ancestors and has_entities(element):
                    raise declares_entities(file)
                element.tag = tag = element.tag.rpartition("}")[2].lower()
                ancestors.append(element)
                elements, open_units = elements + 1, open_units + (tag in _UNITS)
                if tag in _HEADERS and ancestors[0].tag == "xliff" and not open_units:
                    room = _HEADER_ROOM
                if len(ancestors) > _DEEPEST:
                    raise DataError(f"{file} is nested too deeply to be a corpus. Check the file.")
            elif ancestors.pop().tag in _UNITS:
                yield element, ancestors
                if any(map(str.strip, element.itertext())):
                    elements, characters, room = 0, 0, 1
                open_units -= 1
                element.clear(keep_tail=True)
            if event == "end" and ancestors and not open_units and (previous := element.getprevious()) is not None:
                ancestors[-1].remove(previous)  # not the element itself, after which the parser may still write
        if elements > room * _MAX_ELEMENTS or characters > room * _MAX_CHARACTERS:
            raise DataError(
                f"{file} has over {room * _MAX_ELEMENTS:,} elements or {room * _MAX_CHARACTERS:,} characters in one "
                "translation unit, or between two. Check that it is TMX, XLIFF or WMT XML, split into sentences."
            )


def _parse(piece: str | None, parser: Any, file: InputFile) -> list[tuple[str, Element]]:
    """Return the events of a further piece of the file, or of its end."""
    try:
        if piece is None:
            parser.close()
        else:
            parser.feed(piece)
        faults = [f"{one.message}, line {one.line}" for one in parser.feed_error_log if "ENTITY" in one.type_name]
    except etree.XMLSyntaxError as error:
        faults = [error.msg]
    if faults and "<!ENTITY" in (piece or ""):
        raise declares_entities(file)
    if faults:  # lxml only logs an undefined entity, and would drop it from the text
        raise DataError(f"{file} is not valid XML ({excerpt(faults[0], 200)}). Correct it, or export it again.")
    return list(parser.read_events())


def _require_one_script(taken: list[tuple[str, str]], wanted: Wanted, file: InputFile) -> None:
    """Refuse units in different scripts: `zh` matches both zh-CN and zh-TW, which must not be mixed."""
    for code, first, last in zip(wanted.languages, taken[0], taken[-1], strict=True):
        if usual_script(first) != usual_script(last) and not same_language(first, last):
            raise several_kinds(code, [first, last], file)


def _tmx_versions(unit: Element) -> Versions:
    versions: Versions = {}
    for variant in unit.iter("tuv"):
        if (segment := variant.find("seg")) is not None:
            versions.setdefault(variant.get(_LANGUAGE) or variant.get("lang", ""), {"": _text_of(segment)})
    return versions


def _wmt_versions(document: Element) -> Versions:
    """Return the source, then the first reference in each language."""
    versions: Versions = {}
    for side in (*document.iter("src"), *document.iter("ref")):
        segments = {segment.get("id", str(n)): _text_of(segment) for n, segment in enumerate(side.iter("seg"))}
        versions.setdefault(side.get("lang", ""), segments)
    return versions


def _xliff_versions(unit: Element, ancestors: list[Element], wanted: Wanted) -> Versions:
    """Return an XLIFF unit's text by language. If no target language is stated, assume the other wanted one."""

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
    sources, targets = _segments(unit.find("seg-source")), _segments(target)
    unconfirmed = {one.get("id", "") for one in unit.iterfind("seg-defs/seg") if not _is_confirmed(one)}
    if not (sources and targets):  # the unit is one pair, usable only if all its segments are translated
        is_whole = all(targets.values())
        sources, targets = {"": _text_of(source)}, {"": _text_of(target)} if target is not None and is_whole else {}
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
        mark.get("mid", str(place)).replace("_x0020_", " "): _text_of(mark).strip() for place, mark in enumerate(marks)
    }


def _is_unfinished(unit: Element, target: Element) -> bool:
    """Whether the translation is unfinished. Tools pre-fill those with the source, a fuzzy match or MT output."""
    state, status = target.get("state") or unit.get("state") or "", _attribute(unit, "status")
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
    percent = _attribute(element, "percent")
    return percent.isdecimal() and int(percent) >= 100


def _attribute(element: Element, name: str) -> str:
    """Return the attribute, in whatever namespace it is."""
    return next((value for key, value in element.items() if key.rpartition("}")[2] == name), "")


def _text_of(element: Element) -> str:
    """Return a segment's text, without its inline codes and deletions. A code that parted two words leaves a space."""
    text = _PARTING.sub(r"\1 ", _marked_text(element)) if len(element) else element.text or ""
    return re.sub(r"\n\s*", " ", text.replace(_GAP, "").replace(_BREAK, ""))


def _marked_text(element: Element) -> str:
    parts = [element.text or ""]
    for child in element:
        tail, kind = child.tail or "", _attribute(child, "mtype")
        code = " ".join([*child.itertext(), *(_attribute(child, name) for name in _DESCRIBING)])
        if child.tag in _PLACEHOLDERS:
            tail = tail.lstrip(" ") if parts[-1].endswith(" ") else tail
            tail = (_BREAK if _IS_BREAK.search(code) else "" if _IS_INSIDE_A_WORD.search(code) else _GAP) + tail
        elif child.tag in _CODES:
            tail = _BREAK * bool(_IS_BREAK.search(code)) + tail
        elif child.tag == "cp":  # a control character
            tail = _BREAK + tail
        elif not kind.endswith("-deleted") and _attribute(child, "tctype") != "del":
            edge = _BREAK * (kind == "seg" or bool(_IS_BREAK.search(_attribute(child, "ctype"))))
            tail = edge + _marked_text(child) + edge + tail
        parts += filter(None, [tail])
    return "".join(parts)

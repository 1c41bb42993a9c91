"""TMX and WMT XML, as streams. No DTD is fetched, and a file that declares entities is refused."""

import re
from collections.abc import Iterator
from types import SimpleNamespace
from typing import Any
from xml.etree.ElementTree import Element, ParseError

from defusedxml import DefusedXmlException
from defusedxml.ElementTree import iterparse

from oodnas.data.formats.fields import Wanted
from oodnas.data.languages import find_language
from oodnas.data.lines import read_text, with_declared_encoding
from oodnas.data.streams import InputFile
from oodnas.data.text import Pair
from oodnas.errors import DataError

Versions = dict[str, dict[str, str]]  # by language, then by segment

_FORMATTING = ("bpt", "ept", "it", "ut")  # TMX keeps the original file's bold and italic codes in these
_LANGUAGE = "{http://www.w3.org/XML/1998/namespace}lang"
_DEEPEST = 100


def read_xml(file: InputFile, wanted: Wanted) -> Iterator[Pair]:
    seen: dict[str, None] = {}
    complete = False
    for unit in _units(file):
        versions = _tmx_versions(unit) if unit.tag == "tu" else _wmt_versions(unit)
        seen |= dict.fromkeys(versions)
        codes = [find_language(code, versions, file) for code in (wanted.src, wanted.tgt)]
        source, target = (versions[code] if code else {} for code in codes)
        if codes[0] == codes[1]:
            target = {}
        complete = complete or bool(source and target)
        if not (wanted.original_only and unit.tag == "doc" and codes[0] != next(iter(versions), None)):
            yield from ((source.get(key, ""), target.get(key, "")) for key in source | target)
    if not complete:
        raise wanted.missing(f"{file}, read as TMX or WMT XML,", list(seen))


def _units(file: InputFile) -> Iterator[Element]:
    """Each translation unit or document, which is forgotten once it has been used."""
    blocks = filter(None, read_text(with_declared_encoding(file, rb"""<\?xml[^>]*encoding=["']([\w-]+)""")))
    head = [next(blocks, "").lstrip()]
    source: Any = SimpleNamespace(read=lambda _: head.pop() if head else next(blocks, ""))
    ancestors: list[Element] = []
    try:
        for event, element in iterparse(source, ("start", "end")):
            if event == "start":
                element.tag = element.tag.rpartition("}")[2].lower()
                ancestors.append(element)
                if len(ancestors) > _DEEPEST:
                    raise DataError(f"{file} is nested too deeply to be a corpus. Check the file.")
            elif ancestors.pop().tag in ("tu", "doc"):
                yield element
                if ancestors:
                    ancestors[-1].remove(element)
    except DefusedXmlException as error:
        raise DataError(f"{file} declares XML entities, which are never expanded. Write their text out.") from error
    except ParseError as error:
        raise DataError(f"{file} is not valid XML ({error}). Correct it there, or export it again.") from error


def _tmx_versions(unit: Element) -> Versions:
    versions: Versions = {}
    for variant in unit.iter("tuv"):
        if (segment := variant.find("seg")) is not None:
            versions.setdefault(variant.get(_LANGUAGE) or variant.get("lang", ""), {"": _text(segment)})
    return versions


def _wmt_versions(document: Element) -> Versions:
    """The source, then the first reference in each language."""
    versions: Versions = {}
    for side in (*document.iter("src"), *document.iter("ref")):
        segments = {segment.get("id", str(n)): _text(segment) for n, segment in enumerate(side.iter("seg"))}
        versions.setdefault(side.get("lang", ""), segments)
    return versions


def _text(element: Element) -> str:
    inner = (("" if child.tag in _FORMATTING else _text(child)) + (child.tail or "") for child in element)
    return re.sub(r"\n\s*", " ", (element.text or "") + "".join(inner))

"""Streaming XML translation units, and extracting their text. No DTD is fetched, and declared entities are refused."""

import re
from collections.abc import Iterator
from types import SimpleNamespace
from typing import Any
from xml.etree.ElementTree import Element, ParseError

import regex
from defusedxml import DefusedXmlException
from defusedxml.ElementTree import iterparse

from oodnas.corpora.formats.lines import MAX_LINE, read_text, with_declared_encoding
from oodnas.corpora.formats.streams import InputFile
from oodnas.corpora.text import UNSPACED
from oodnas.errors import DataError

Versions = dict[str, dict[str, str]]  # a unit's text, by language and then by segment

LANGUAGE = "{http://www.w3.org/XML/1998/namespace}lang"
# Limits on what may be read between the ends of two units with text.
MAX_ELEMENTS = 100_000
MAX_CHARACTERS = 4 * MAX_LINE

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
_HEADERS, _HEADER_ROOM = ("header", "doc-info"), 32  # looser limits: Trados stores the whole original there


def read_units(file: InputFile, tags: tuple[str, ...]) -> Iterator[tuple[Element, list[Element]]]:
    """Yield each element with one of `tags`, and its ancestors. The element is then dropped, to save memory."""
    texts = read_text(with_declared_encoding(file, rb"""<\?xml[^>]{0,200}encoding=["']([\w-]+)"""))
    blocks = (text[start : start + _FEED] for text in texts for start in range(0, len(text), _FEED))
    head = [next(blocks, "").lstrip()]
    elements = characters = open_units = 0
    room = 1  # a multiplier on the limits

    def read(_: int) -> str:
        nonlocal characters
        block = head.pop() if head else next(blocks, "")
        if (characters := characters + len(block)) > room * MAX_CHARACTERS:
            raise _too_much(file, f"{room * MAX_CHARACTERS:,} characters")
        return block

    source: Any = SimpleNamespace(read=read)
    ancestors: list[Element] = []
    try:
        for event, element in iterparse(source, ("start", "end")):
            if event == "start":
                element.tag = element.tag.rpartition("}")[2].lower()
                ancestors.append(element)
                open_units += element.tag in tags
                if len(ancestors) > _DEEPEST:
                    raise DataError(f"{file} is nested too deeply to be a corpus. Check the file.")
                if element.tag in _HEADERS and ancestors[0].tag == "xliff" and not open_units:
                    room = _HEADER_ROOM
                if (elements := elements + 1) > room * MAX_ELEMENTS:
                    raise _too_much(file, f"{room * MAX_ELEMENTS:,} elements")
                continue
            if is_unit := ancestors.pop().tag in tags:
                open_units -= 1
                yield element, ancestors
                if any(map(str.strip, element.itertext())):
                    elements, characters, room = 0, 0, 1
            if ancestors and (is_unit or not open_units):
                ancestors[-1].remove(element)
    except DefusedXmlException as error:
        raise DataError(f"{file} declares XML entities, which are never expanded. Write their text out.") from error
    except ParseError as error:
        raise DataError(f"{file} is not valid XML ({str(error)[:200]}). Correct it, or export it again.") from error


def _too_much(file: InputFile, amount: str) -> DataError:
    return DataError(
        f"{file} has over {amount} in one translation unit, or between two. Check that it is TMX, XLIFF or WMT XML, "
        "with one sentence in each segment."
    )


def attribute(element: Element, name: str) -> str:
    """Return the attribute, in whatever namespace it is."""
    return next((value for key, value in element.items() if key.rpartition("}")[2] == name), "")


def text_of(element: Element) -> str:
    """Return a segment's text, without its inline codes and deletions. A code that parted two words leaves a space."""
    text = _PARTING.sub(r"\1 ", _marked_text(element))
    return re.sub(r"\n\s*", " ", text.replace(_GAP, "").replace(_BREAK, ""))


def _marked_text(element: Element) -> str:
    parts = [element.text or ""]
    for child in element:
        tail, kind = child.tail or "", attribute(child, "mtype")
        code = " ".join([*child.itertext(), *(attribute(child, name) for name in _DESCRIBING)])
        if child.tag in _PLACEHOLDERS:
            tail = tail.lstrip(" ") if parts[-1].endswith(" ") else tail
            tail = (_BREAK if _IS_BREAK.search(code) else "" if _IS_INSIDE_A_WORD.search(code) else _GAP) + tail
        elif child.tag in _CODES:
            tail = _BREAK * bool(_IS_BREAK.search(code)) + tail
        elif child.tag == "cp":  # a control character
            tail = _BREAK + tail
        elif not kind.endswith("-deleted") and attribute(child, "tctype") != "del":
            edge = _BREAK * (kind == "seg" or bool(_IS_BREAK.search(attribute(child, "ctype"))))
            tail = edge + _marked_text(child) + edge + tail
        parts += filter(None, [tail])
    return "".join(parts)

"""XML as a stream of units. No DTD is fetched, and a file that declares entities is refused."""

import re
from collections.abc import Iterator
from types import SimpleNamespace
from typing import Any
from xml.etree.ElementTree import Element, ParseError

from defusedxml import DefusedXmlException
from defusedxml.ElementTree import iterparse

from oodnas.data.lines import MAX_LINE, read_text, with_declared_encoding
from oodnas.data.streams import InputFile
from oodnas.errors import DataError

# The most that may pass before the next unit with text ends.
MAX_ELEMENTS = 100_000
MAX_CHARACTERS = 4 * MAX_LINE

_DEEPEST = 100
_FEED = 2**17  # characters; the parser builds all their elements before we can count any
_CODES = ("bpt", "ept", "it", "ut")  # the original file's formatting, such as bold
_PLACEHOLDERS = ("ph", "x")  # for something that stood between the words, such as an image


def read_units(file: InputFile, tags: tuple[str, ...]) -> Iterator[tuple[Element, list[Element]]]:
    """Yield each element with one of `tags`, and its ancestors. It is forgotten once it has been used."""
    texts = read_text(with_declared_encoding(file, rb"""<\?xml[^>]{0,200}encoding=["']([\w-]+)"""))
    blocks = (text[start : start + _FEED] for text in texts for start in range(0, len(text), _FEED))
    head = [next(blocks, "").lstrip()]
    elements = characters = open_units = 0

    def read(_: int) -> str:
        nonlocal characters
        block = head.pop() if head else next(blocks, "")
        if (characters := characters + len(block)) > MAX_CHARACTERS:
            raise _too_much(file, f"{MAX_CHARACTERS:,} characters")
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
                if (elements := elements + 1) > MAX_ELEMENTS:
                    raise _too_much(file, f"{MAX_ELEMENTS:,} elements")
                continue
            if is_unit := ancestors.pop().tag in tags:
                open_units -= 1
                yield element, ancestors
                if any(map(str.strip, element.itertext())):
                    elements = characters = 0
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


def text_of(element: Element) -> str:
    """Return a segment's text, without its inline codes."""
    parts = [element.text or ""]
    for child in element:
        tail = child.tail or ""
        if child.tag in _PLACEHOLDERS:
            tail = tail.lstrip(" ") if parts[-1].endswith(" ") else tail
        elif child.tag not in _CODES:
            tail = text_of(child) + tail
        parts += filter(None, [tail])
    return re.sub(r"\n\s*", " ", "".join(parts))

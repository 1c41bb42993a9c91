"""WMT's SGML test sets: a source file and a reference file. They are not valid XML, so no parser takes them."""

import re
from collections.abc import Iterator
from xml.sax.saxutils import unescape

from oodnas.data.lines import read_document
from oodnas.data.messages import excerpt
from oodnas.data.streams import InputFile
from oodnas.data.text import Pair
from oodnas.errors import DataError

_TAG = re.compile(r"<(doc|seg)\b([^<>]*)>", re.IGNORECASE)
_ID = re.compile(r"""\b(?:doc)?id\s*=\s*("[^"]*"|'[^']*'|\S+)""", re.IGNORECASE)
_END = re.compile("</seg>", re.IGNORECASE)


def read_sgml(source_file: InputFile, target_file: InputFile) -> Iterator[Pair]:
    """Segments are paired by their ids, since the two files may order their documents differently."""
    sources, targets = _segments(source_file), _segments(target_file)
    for document, segment in sorted(sources.keys() ^ targets.keys())[:1]:
        raise DataError(
            f"Segment {segment} of document {document} is in only one of {source_file} and {target_file}. "
            "Check that they belong to the same test set."
        )
    return ((text, targets[key]) for key, text in sources.items())


def _segments(file: InputFile) -> dict[tuple[str, str], str]:
    """Of several references, the first."""
    segments: dict[tuple[str, str], str] = {}
    document = ""
    in_document: set[str] = set()
    _, *parts = _TAG.split(read_document(file))
    for count, (tag, attributes, text) in enumerate(zip(parts[::3], parts[1::3], parts[2::3], strict=True)):
        name = excerpt(found[1].strip("\"'"), 300) if (found := _ID.search(attributes)) else str(count)
        if tag.lower() == "doc":
            document, in_document = name, set()
        elif name in in_document:
            raise DataError(f"{file}: document {document} has two segments with the id {name}. Number them apart.")
        elif end := _END.search(text):
            in_document.add(name)
            segments.setdefault((document, name), unescape(text[: end.start()], {"&quot;": '"', "&apos;": "'"}))
        else:
            raise DataError(f"{file}: segment {name} of document {document} has no </seg>. Get a whole copy.")
    return segments

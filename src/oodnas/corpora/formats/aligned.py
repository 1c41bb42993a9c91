"""Two files, one for each language: plain text that is aligned line by line, or WMT's SGML."""

import re
from collections.abc import Iterator
from itertools import zip_longest
from xml.sax.saxutils import unescape

from oodnas.corpora.formats.fields import Notes
from oodnas.corpora.formats.lines import read_lines, read_text
from oodnas.corpora.formats.streams import InputFile
from oodnas.corpora.text import Pair, excerpt
from oodnas.errors import DataError

_TAG = re.compile(r"<(doc|seg)\b([^<>]*)>", re.IGNORECASE)
_ID = re.compile(r"""\b(?:doc)?id\s*=\s*("[^"]*"|'[^']*'|\S+)""", re.IGNORECASE)
_END = re.compile("</seg>", re.IGNORECASE)


def read_aligned(source_file: InputFile, target_file: InputFile, notes: Notes) -> Iterator[Pair]:
    lines = zip_longest(read_lines(source_file), read_lines(target_file))
    last_source = last_target = 0  # the last lines with text
    for number, (source, target) in enumerate(lines, 1):
        last_source, last_target = number if source else last_source, number if target else last_target
        if source is not None and target is not None:
            yield source, target
        elif (source or target or "").strip():  # blank lines at the end of one file shift nothing
            longer, shorter = (source_file, target_file) if target is None else (target_file, source_file)
            total = number + sum(1 for _ in lines)
            raise DataError(
                f"{longer} has {total} lines but {shorter} has {sum(1 for _ in read_lines(shorter))}, so line "
                f"{number} has no partner. Give both files one line per pair; look for a split or missing line."
            )
    if last_source != last_target:
        notes.warn(
            f"The text of {source_file} ends at line {last_source}, and that of {target_file} at line {last_target}. "
            "Check that no line is split or missing."
        )


def read_sgml(source_file: InputFile, target_file: InputFile) -> Iterator[Pair]:
    """Pair the segments by id, since the files may order their documents differently. WMT's SGML is not valid XML."""
    sources, targets = _segments(source_file), _segments(target_file)
    for document, segment in sorted(sources.keys() ^ targets.keys())[:1]:
        raise DataError(
            f"Segment {segment} of document {document} is in only one of {source_file} and {target_file}. "
            "Check that they belong to the same test set."
        )
    return ((text, targets[key]) for key, text in sources.items())


def _segments(file: InputFile) -> dict[tuple[str, str], str]:
    """Return the text by document and segment id. If there are several references, keep the first."""
    segments: dict[tuple[str, str], str] = {}
    document = ""
    in_document: set[str] = set()
    _, *parts = _TAG.split("".join(read_text(file, whole=True)))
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

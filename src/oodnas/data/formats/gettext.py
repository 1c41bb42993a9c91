"""Gettext catalogues."""

from collections.abc import Iterator

import polib

from oodnas.data.lines import read_document
from oodnas.data.streams import InputFile
from oodnas.data.text import Pair


def read_catalogue(file: InputFile) -> Iterator[Pair]:
    """Each message with its translation. Of plural forms the first is taken."""
    if file.name.endswith(".mo"):
        entries = list(polib.mofile(file.read_whole()))  # type: ignore[call-overload]
    else:
        entries = [entry for entry in polib.pofile(read_document(file)) if entry.translated()]
    for entry in entries:
        yield entry.msgid, entry.msgstr_plural.get(0, entry.msgstr)

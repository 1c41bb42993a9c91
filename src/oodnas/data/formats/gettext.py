"""Gettext catalogues."""

import struct
from collections.abc import Iterator
from typing import Any

import polib

from oodnas.data.formats.fields import Wanted
from oodnas.data.languages import same_language
from oodnas.data.lines import read_lines, with_declared_encoding
from oodnas.data.streams import InputFile
from oodnas.data.text import Pair, tidy
from oodnas.errors import DataError
from oodnas.progress import log


def read_gettext(file: InputFile, wanted: Wanted) -> Iterator[Pair]:
    """The catalogue's `Language` says which side is the translation. Without one, it is the side not in English."""
    catalogue = open_catalogue(file)
    language = catalogue.metadata.get("Language", "").partition("@")[0]
    language = language or (wanted.src if same_language(wanted.tgt, "en") else wanted.tgt)
    if not any(same_language(code, "en") for code in (wanted.src, wanted.tgt)):
        log.warning("%s: a catalogue's messages are usually English, and neither language asked for is.", file)
    if same_language(language, wanted.tgt):
        return messages(catalogue)
    if same_language(language, wanted.src):
        return ((translation, message) for message, translation in messages(catalogue))
    raise wanted.missing(file, [f"translations into {language}"])


def open_catalogue(file: InputFile) -> Any:
    try:
        if file.name.lower().endswith(".mo"):
            return polib.mofile(file.read_whole())  # type: ignore[call-overload]
        lines = read_lines(with_declared_encoding(file, rb"Content-Type:[^\n]*charset=([\w-]+)"))
        return polib.pofile("".join(f"{tidy(line)}\n" for line in lines))  # polib would end a line at U+2028
    except (OSError, ValueError, LookupError, struct.error) as error:
        raise DataError(f"{file} is not a valid gettext catalogue ({error}). Check it with msgfmt.") from error


def messages(catalogue: Any) -> Iterator[Pair]:
    """Of plural forms the first is taken. A fuzzy translation counts as none."""
    for entry in catalogue:
        if not entry.obsolete:
            fuzzy = "fuzzy" in getattr(entry, "flags", ())
            yield entry.msgid, "" if fuzzy else entry.msgstr_plural.get(0, entry.msgstr)

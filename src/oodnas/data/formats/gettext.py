"""Gettext catalogues."""

import re
import struct
from collections.abc import Iterator
from itertools import chain
from typing import Any

import polib

from oodnas.data.formats.fields import Wanted
from oodnas.data.formats.mo_segments import system_dependent_entries
from oodnas.data.languages import is_major_language, same_language
from oodnas.data.lines import MAX_LINE, read_document, split_lines, with_declared_encoding
from oodnas.data.messages import excerpt
from oodnas.data.plurals import PluralForms
from oodnas.data.streams import BLOCK, InputFile
from oodnas.data.text import Pair, tidy
from oodnas.errors import DataError

_MOST_ENTRIES = 500_000
_MOST_LINES_IN_AN_ENTRY = 10_000


def read_gettext(file: InputFile, wanted: Wanted) -> Iterator[Pair]:
    """The catalogue's `Language`, or else its name, says which side is the translation.

    Without either, it is the side that is not English.
    """
    catalogue = open_catalogue(file)
    language = catalogue.metadata.get("Language") or language_in_name(file)
    language = language or (wanted.src if same_language(wanted.tgt, "en") else wanted.tgt)
    if not any(same_language(code, "en") for code in wanted.languages):
        wanted.notes.warn(f"{file}: a catalogue's messages are usually English, and neither language asked for is.")
    if same_language(language, wanted.tgt):
        wanted.notes.took(f"{wanted.src} from msgid, {wanted.tgt} from msgstr")
        return messages(catalogue, language)
    if same_language(language, wanted.src):
        wanted.notes.took(f"{wanted.src} from msgstr, {wanted.tgt} from msgid")
        return ((translation, message) for message, translation in messages(catalogue, language))
    raise wanted.missing(file, [f"translations into {language}"])


def language_in_name(file: InputFile) -> str | None:
    """Return the language of a catalogue that is named after it, as `pt_BR.po` is."""
    stem = file.name.rpartition(".")[0]
    return stem if re.match(r"[a-z]{2}($|[-_@])", stem) and is_major_language(stem) else None


def open_catalogue(file: InputFile) -> Any:
    try:
        if file.suffix == ".mo":
            catalogue = polib.mofile(content := _checked_binary(file.read_whole()))  # type: ignore[call-overload]
            catalogue.extend(system_dependent_entries(content, catalogue.encoding))
            return catalogue
        return polib.pofile("".join(f"{tidy(line)}\n" for line in catalogue_lines(file)))  # it ends lines at U+2028
    except (OSError, ValueError, LookupError, struct.error) as error:
        raise invalid_catalogue(file, error) from error


def invalid_catalogue(file: InputFile, reason: object) -> DataError:
    return DataError(f"{file} is not a valid gettext catalogue ({excerpt(reason, 200)}). Check it with msgfmt.")


def catalogue_lines(file: InputFile) -> Iterator[str]:
    """Yield the lines, and refuse an entry so long that polib would take quadratic time over it."""
    text = read_document(with_declared_encoding(file, rb"Content-Type:[^\n]{0,200}charset=([\w-]+)"))
    if text.count("msgid ") > _MOST_ENTRIES:
        raise DataError(f"{file} has over {_MOST_ENTRIES:,} entries, the limit for its format. Save it as TSV.")
    ended = text if "\n" in text.rstrip("\n") else text.rstrip("\n")  # CRs end the lines of a file with one final LF
    blocks = (ended[start : start + BLOCK] for start in range(0, len(ended), BLOCK))
    count = size = 0
    for line in chain.from_iterable(split_lines(blocks, str(file))):
        count, size = (0, 0) if "msgid" in line[:10] else (count + 1, size + len(line))
        if count > _MOST_LINES_IN_AN_ENTRY or size > MAX_LINE:
            raise ValueError(f"an entry is over {_MOST_LINES_IN_AN_ENTRY:,} lines or {MAX_LINE:,} characters long")
        yield line


def _checked_binary(content: bytes) -> bytes:
    """Entries that share their bytes would take memory without limit."""
    order = "<" if content.startswith(b"\xde") else ">"
    count, *tables = struct.unpack_from(f"{order}3I", content, 8)
    entries = (struct.iter_unpack(f"{order}2I", content[start : start + 8 * count]) for start in tables)
    if sum(length for length, _ in chain.from_iterable(entries)) > 2 * len(content):
        raise ValueError("its entries are longer than the file")
    return content


def messages(catalogue: Any, language: str = "") -> Iterator[Pair]:
    """Of plural forms, the one for a single thing is taken. A fuzzy translation counts as none."""
    stated = PluralForms.parse(catalogue.metadata.get("Plural-Forms", ""))
    for entry in catalogue:
        if entry.obsolete:
            continue
        message, translation = entry.msgid, entry.msgstr
        if entry.msgstr_plural:
            forms = stated or PluralForms.assumed(language, len(entry.msgstr_plural))
            translation = entry.msgstr_plural.get(forms.singular or 0, "")
            if forms.singular is None or (
                not forms.only_one and translation.count("%") > message.count("%")
            ):  # it has the number in it
                message = entry.msgid_plural
        yield message, "" if "fuzzy" in getattr(entry, "flags", ()) else translation

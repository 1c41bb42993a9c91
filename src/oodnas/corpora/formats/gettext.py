"""Reading gettext catalogues, `.po` and `.mo`, and the rules for their plural forms."""

from __future__ import annotations

import gettext
import re
import struct
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain
from typing import Any

import polib
from babel import Locale, UnknownLocaleError
from babel.messages.plurals import PLURALS
from babel.plural import to_gettext

from oodnas.corpora.formats.fields import UNCONFIRMED, Wanted
from oodnas.corpora.formats.lines import MAX_LINE, read_lines, read_text, with_declared_encoding
from oodnas.corpora.formats.streams import InputFile
from oodnas.corpora.languages import is_major_language, same_language, standard_code
from oodnas.corpora.text import Pair, excerpt, tidy
from oodnas.errors import DataError

_MOST_ENTRIES = 500_000
_MOST_LINES_IN_AN_ENTRY = 10_000

_LAST_SEGMENT = 2**32 - 1

_HEADER = re.compile(r"\s*nplurals\s*=\s*([1-9])\s*;\s*plural\s*=([^;]+);?\s*")


def read_gettext(file: InputFile, wanted: Wanted) -> Iterator[Pair]:
    """Read a catalogue. Its `Language` header, or else its file name, says which side is the translation.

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
        return polib.pofile("".join(f"{tidy(line)}\n" for line in catalogue_lines(file)))  # polib splits at U+2028
    except (OSError, ValueError, LookupError, struct.error) as error:
        raise invalid_catalogue(file, error) from error


def messages(catalogue: Any, language: str = "") -> Iterator[Pair]:
    """Yield each message with its translation, in the singular if there are plurals. Fuzzy ones are `UNCONFIRMED`."""
    stated = PluralForms.parse(catalogue.metadata.get("Plural-Forms", ""))
    for entry in catalogue:
        if entry.obsolete:
            continue
        message, translation = entry.msgid, entry.msgstr
        if entry.msgstr_plural:
            forms = stated or PluralForms.assumed(language, len(entry.msgstr_plural))
            translation = entry.msgstr_plural.get(forms.singular or 0, "")
            # An extra % means that the translation has a placeholder for the count, as the plural message does.
            if forms.singular is None or (not forms.only_one and translation.count("%") > message.count("%")):
                message = entry.msgid_plural
        yield message, UNCONFIRMED if translation and "fuzzy" in getattr(entry, "flags", ()) else translation


@dataclass(frozen=True)
class PluralForms:
    header: str
    count: int
    singular: int | None  # the index of the form for n = 1; None if there is only one form
    only_one: bool  # whether that form is used for no other number

    @classmethod
    def parse(cls, header: str) -> PluralForms | None:
        """Parse a `Plural-Forms` header. Return None if it is unusable, as a template's is."""
        if found := _HEADER.fullmatch(header):
            with suppress(ValueError, ArithmeticError):
                count, forms = int(found[1]), list(map(gettext.c2py(found[2]), range(200)))
                return cls(header, count, forms[1] if count > 1 else None, forms.count(forms[1]) == 1)
        return None

    @classmethod
    def of(cls, language: str) -> PluralForms | None:
        """Return a language's forms from Babel's gettext table, or else from Unicode's rules."""
        try:
            locale = Locale.parse(standard_code(language, with_region=True).replace("-", "_"))
        except (UnknownLocaleError, ValueError):
            return None if standard_code(language, True) == (base := standard_code(language)) else cls.of(base)
        usual = PLURALS.get(str(locale)) or PLURALS.get(locale.language)
        return cls.parse("nplurals={}; plural={};".format(*usual) if usual else to_gettext(locale.plural_form))

    @classmethod
    def assumed(cls, language: str, count: int | None) -> PluralForms:
        """Guess the forms of a catalogue with no header. `count` is how many its translations have, if known."""
        forms = cls.of(language)
        if forms and (count != 2 or forms.count == 2):
            return forms
        # gettext reads such a catalogue as having a singular and a plural. In French, zero is singular too.
        with_zero = forms is not None and forms.count > 1 and gettext.c2py(forms.rule)(0) == forms.singular
        return cls(f"nplurals=2; plural=({'n > 1' if with_zero else 'n != 1'});", 2, 0, not with_zero)

    @property
    def rule(self) -> str:
        return self.header.partition("plural=")[2].rstrip("; ")


def invalid_catalogue(file: InputFile, reason: object) -> DataError:
    return DataError(f"{file} is not a valid gettext catalogue ({excerpt(reason, 200)}). Check it with msgfmt.")


def catalogue_lines(file: InputFile) -> Iterator[str]:
    """Yield the lines, and refuse an entry so long that polib would take quadratic time over it."""
    file = with_declared_encoding(file, rb"Content-Type:[^\n]{0,200}charset=([\w-]+)")
    if "".join(read_text(file, whole=True)).count("msgid ") > _MOST_ENTRIES:
        raise DataError(f"{file} has over {_MOST_ENTRIES:,} entries, the limit for its format. Save it as TSV.")
    count = size = 0
    for line in read_lines(file):
        count, size = (0, 0) if "msgid" in line[:10] else (count + 1, size + len(line))
        if count > _MOST_LINES_IN_AN_ENTRY or size > MAX_LINE:
            raise ValueError(f"an entry is over {_MOST_LINES_IN_AN_ENTRY:,} lines or {MAX_LINE:,} characters long")
        yield line


def _checked_binary(content: bytes) -> bytes:
    """Refuse a `.mo` file whose entries overlap, because reading it could take unlimited memory."""
    order = "<" if content.startswith(b"\xde") else ">"
    count, *tables = struct.unpack_from(f"{order}3I", content, 8)
    entries = (struct.iter_unpack(f"{order}2I", content[start : start + 8 * count]) for start in tables)
    if sum(length for length, _ in chain.from_iterable(entries)) > 2 * len(content):
        raise ValueError("its entries are longer than the file")
    return content


def system_dependent_entries(content: bytes, encoding: str) -> Iterator[Any]:
    """Yield the messages of a `.mo` file that hold a directive such as `%<PRIu64>`, which polib does not read."""
    order, room = "<" if content.startswith(b"\xde") else ">", 4 * len(content)

    def numbers(count: int, offset: int) -> tuple[int, ...]:
        return struct.unpack_from(f"{order}{count}I", content, offset)

    def text(table: int, index: int) -> list[str]:
        """A string is stored as stretches of text, each followed by the number of a directive's name."""
        nonlocal room
        (place,) = numbers(1, table + 4 * index)
        parts: list[bytes] = []
        (start,), name = numbers(1, place), 0
        while name != _LAST_SEGMENT:
            size, name = numbers(2, place + 4 + 4 * len(parts))
            length, offset = (0, 0) if name == _LAST_SEGMENT else numbers(2, names + 8 * name)
            directive = content[offset : offset + length].rstrip(b"\0")
            parts += [content[start : start + size], b"<%b>" % directive if directive.startswith(b"PRI") else directive]
            start, room = start + size, room - size - length - 8
            if room < 0:
                raise ValueError("its entries overlap")
        return b"".join(parts).rstrip(b"\0").decode(encoding).split("\0")

    if not numbers(1, 4)[0] & 0xFFFF:  # the minor revision
        return
    _, names, count, messages, translations = numbers(5, 28)
    for index in range(count):
        (message, *plural), forms = text(messages, index), text(translations, index)
        others = (
            {"msgid_plural": plural[0], "msgstr_plural": dict(enumerate(forms))} if plural else {"msgstr": forms[0]}
        )
        yield polib.MOEntry(msgid=message.rpartition("\x04")[2], **others)

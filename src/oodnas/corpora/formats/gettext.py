"""Reading gettext catalogues, `.po` and `.mo`, and the rules for their plural forms."""

from __future__ import annotations

import gettext
import re
import struct
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field

import polib
import regex
from babel import Locale, UnknownLocaleError
from babel.messages.plurals import PLURALS
from babel.plural import to_gettext

from oodnas.corpora.formats.fields import UNCONFIRMED, Wanted
from oodnas.corpora.formats.lines import read_lines, read_text, with_declared_encoding
from oodnas.corpora.formats.streams import InputFile
from oodnas.corpora.languages import is_major_language, same_language, standard_code
from oodnas.corpora.text import Pair, excerpt
from oodnas.errors import DataError

_MOST_ENTRIES = 500_000
_LAST_SEGMENT = 2**32 - 1
_PLURAL_FORMS = re.compile(r"\s*nplurals\s*=\s*([1-9])\s*;\s*plural\s*=([^;]+);?\s*")

_STRING = regex.compile(r'"((?:[^"\\\n]++|\\.)*+)"')
_VALUE = rf"(?:\s*+{_STRING.pattern})++[^\S\n]*+\n"
_COMMENT = r"[^\S\n]*+(?:#.*+)?\n"  # or an empty line
_ENTRY = regex.compile(  # it always matches, but has no source after the last entry, or at a faulty line
    rf"""(?P<obsolete>(?:(?:{_COMMENT})*?[^\S\n]*+#~.*+\n)*+)(?P<comments>(?:{_COMMENT})*+)"""
    rf"""(?P<source>(?:\s*msgctxt(?P<context>{_VALUE}))?\s*msgid(?P<message>{_VALUE})"""
    rf"""(?:\s*msgid_plural(?P<plural>{_VALUE}))?)?"""
    rf"""(?(source)(?P<written>\s*msgstr(?:\[(?P<form>\d)\]|(?P<form>)){_VALUE})*+)"""
)


@dataclass
class Entry:
    """A message. One from a `.po` file also keeps its lines, as polib would write back only some of the comments."""

    message: str
    plural: str | None
    translations: dict[int, str]  # by plural form
    context: str | None = None
    line: int | None = None
    obsolete: str = ""  # the obsolete entries before it
    comments: str = ""
    source: str = ""  # the lines of its context, message and plural
    written: dict[int, str] = field(default_factory=dict)  # the lines of each translation

    @property
    def is_header(self) -> bool:
        return not self.message and self.context is None

    @property
    def flags(self) -> list[str]:
        return [flag.strip() for line in re.findall(r"(?m)^[ \t]*#,(.*)", self.comments) for flag in line.split(",")]


def read_gettext(file: InputFile, wanted: Wanted) -> Iterator[Pair]:
    """Read a catalogue. Its `Language` header, or else its file name, says which side is the translation.

    Without either, it is the side that is not English.
    """
    catalogue = open_catalogue(file)
    language = header_fields(catalogue).get("Language") or language_in_name(file)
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


def open_catalogue(file: InputFile) -> list[Entry]:
    try:
        return list(_compiled_entries(file.read_whole())) if file.suffix == ".mo" else parse_po(file)[0]
    except (OSError, ValueError, LookupError, struct.error) as error:
        raise invalid_catalogue(file, error) from error


def parse_po(file: InputFile) -> tuple[list[Entry], str]:
    """Return the entries, and the comments that follow the last."""
    file = with_declared_encoding(file, rb"Content-Type:[^\n]{0,200}charset=([\w-]+)")
    if sum(text.count("msgid ") for text in read_text(file, whole=True)) > _MOST_ENTRIES:
        raise DataError(f"{file} has over {_MOST_ENTRIES:,} entries, the limit for its format. Save it as TSV.")
    text = "".join(f"{line}\n" for line in read_lines(file))
    entries, start, line = [], 0, 1
    while (found := _ENTRY.match(text, start)) and found["source"]:
        written = dict(zip((int(form or 0) for form in found.captures("form")), found.captures("written"), strict=True))
        context, plural = (found[name] and _unquoted(found[name]) for name in ("context", "plural"))
        translations = {form: _unquoted(own) for form, own in written.items()}
        entry = Entry(_unquoted(found["message"]), plural, translations, context, written=written)
        entry.obsolete, entry.comments, entry.source = found.group("obsolete", "comments", "source")
        entry.line = line + text.count("\n", start, found.start("source"))
        if len(written) < len(found.captures("written")):
            raise invalid_catalogue(file, f"the entry at line {entry.line} has the same msgstr twice")
        entries.append(entry)
        start, line = found.end(), line + found[0].count("\n")
    if found and found.end() < len(text):
        line += found[0].count("\n")
        raise invalid_catalogue(file, f"line {line} is out of place, or has no whole string in quotes")
    return entries, text[start:]


def _unquoted(lines: str) -> str:
    return str(polib.unescape("".join(_STRING.findall(lines))))


def header_fields(catalogue: list[Entry]) -> dict[str, str]:
    header = next((entry.translations.get(0, "") for entry in catalogue if entry.is_header), "")
    return {name: value.strip() for name, value in re.findall(r"(?m)^([^:\n]+):(.*)", header)}


def messages(catalogue: list[Entry], language: str = "") -> Iterator[Pair]:
    """Yield each message with its translation, in the singular if there are plurals. Fuzzy ones are `UNCONFIRMED`."""
    stated = PluralForms.parse(header_fields(catalogue).get("Plural-Forms", ""))
    for entry in catalogue:
        message, translation = entry.message, entry.translations.get(0, "")
        if entry.plural is not None:
            forms = stated or PluralForms.assumed(language, len(entry.translations))
            translation = entry.translations.get(forms.singular or 0, "")
            # An extra % means that the translation has a placeholder for the count, as the plural message does.
            if forms.singular is None or (not forms.only_one and translation.count("%") > message.count("%")):
                message = entry.plural
        if not entry.is_header:
            yield message, UNCONFIRMED if translation and "fuzzy" in entry.flags else translation


@dataclass(frozen=True)
class PluralForms:
    header: str
    count: int
    singular: int | None  # the index of the form for n = 1; None if there is only one form
    only_one: bool  # whether that form is used for no other number

    @classmethod
    def parse(cls, header: str) -> PluralForms | None:
        """Parse a `Plural-Forms` header. Return None if it is unusable, as a template's is."""
        if found := _PLURAL_FORMS.fullmatch(header):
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


def _compiled_entries(content: bytes) -> Iterator[Entry]:
    """Read a `.mo` file. Entries that overlap are refused, because they could take unlimited memory."""
    order, room = "<" if content.startswith(b"\xde") else ">", 4 * len(content)

    def numbers(count: int, offset: int) -> tuple[int, ...]:
        return struct.unpack_from(f"{order}{count}I", content, offset)

    def spend(size: int) -> None:
        nonlocal room
        if (room := room - size) < 0:
            raise ValueError("its entries are longer than the file")

    def with_directives(table: int, index: int) -> list[str]:
        """Such a string is stored as stretches of text, each followed by the number of a directive's name."""
        (place,) = numbers(1, table + 4 * index)
        parts: list[bytes] = []
        (start,), name = numbers(1, place), 0
        while name != _LAST_SEGMENT:
            size, name = numbers(2, place + 4 + 4 * len(parts))
            length, offset = (0, 0) if name == _LAST_SEGMENT else numbers(2, names + 8 * name)
            spend(size + length + 8)
            directive = content[offset : offset + length].rstrip(b"\0")
            parts += [content[start : start + size], b"<%b>" % directive if directive.startswith(b"PRI") else directive]
            start += size
        return b"".join(parts).rstrip(b"\0").decode(catalogue.encoding).split("\0")

    revision, count, *tables = numbers(4, 4)
    spend(sum(sum(numbers(2 * count, table)[::2]) for table in tables))
    catalogue = polib.mofile(content)  # type: ignore[call-overload]
    for one in (catalogue.metadata_as_entry(), *catalogue):
        yield Entry(one.msgid, one.msgid_plural or None, one.msgstr_plural or {0: one.msgstr}, one.msgctxt)
    # polib does not read the messages that hold a directive such as %<PRIu64>.
    _, names, count, *tables = numbers(5, 28) if revision & 0xFFFF else (0,) * 5
    for index in range(count):
        (message, *plural), forms = (with_directives(table, index) for table in tables)
        yield Entry(message.rpartition("\x04")[2], plural[0] if plural else None, dict(enumerate(forms)))

"""Filling the gaps in a gettext catalogue."""

import re
from collections.abc import Iterator
from datetime import datetime

import polib
import regex

from oodnas.corpora.formats.gettext import Entry, PluralForms, header_fields, invalid_catalogue, parse_po
from oodnas.corpora.formats.streams import InputFile
from oodnas.corpora.languages import same_language, standard_code
from oodnas.documents.messages import Message
from oodnas.documents.segments import Document
from oodnas.errors import DataError
from oodnas.progress import log
from oodnas.translation.text.placeholders import PLACEHOLDER, FormatString

_RARE_ESCAPE = re.compile(r'(?<!\\)(?:\\\\)*\\[^\\"ntrvbf]')  # which polib would read as other text
_MAY_OMIT_THE_NUMBER = {"c", "objc", "php", "javascript", "perl", "sh", "kde", "csharp", "java", "python-brace"}


class Catalogue(Document):
    """Each message without a translation gets one, which is marked fuzzy. All other lines stay as they are."""

    def read(self) -> None:
        self._entries, self._end = parse_po(self.file)
        if not (entries := [entry for entry in self._entries if entry.message]):
            raise DataError(f"{self.file} holds no messages. Check that it is a gettext catalogue.")
        _check_entries(self._entries, self.file)
        if not any(entry.is_header for entry in self._entries):
            self._entries[0].obsolete = f"\n{self._entries[0].obsolete}"
            self._entries.insert(0, Entry("", None, {0: ""}, source='msgid ""\n'))
        forms = _settle_header(self._entries, self.languages[1], self.file)
        for entry in entries:  # a template may have surplus forms
            entry.written = {form: lines for form, lines in entry.written.items() if form < forms.count}
        self._gaps = [(entry, own) for entry in entries if (own := dict(_gaps(entry, forms)))]
        self._messages = {
            one: Message(self, [one.masked], entry.line, one.is_icu)
            for entry, own in self._gaps
            for one in dict.fromkeys(own.values())
        }
        for source, message in self._messages.items():
            message.spelled_as(source.message)

    def render(self) -> bytes:
        for entry, own in self._gaps:
            texts = {form: self._translation(one) for form, one in own.items()}
            if None in texts.values():  # a format directive was lost
                self.untranslated += [self._messages[one].segment for one in own.values()]
            else:
                entry.written |= {form: _written(entry, form, str(text)) for form, text in texts.items()}
                _mark_fuzzy(entry)
                _add_notes(entry, [self._messages[one].segment.note for one in own.values()])
        parts = ((e.obsolete, e.comments, e.source, *(e.written[n] for n in sorted(e.written))) for e in self._entries)
        end = "\r\n" if self.content.partition(b"\n")[0].endswith(b"\r") else "\n"
        return "".join([*map("".join, parts), self._end]).replace("\n", end).encode()

    def _translation(self, source: FormatString) -> str | None:
        """What is not prose is copied."""
        message = self._messages[source]
        if not message.is_prose:
            return source.message
        if correction := message.segment.correction:
            return correction if source.accepts(correction) else None
        return None if (content := message.translation()) is None else source.restore("".join(map(str, content)))


def _check_entries(entries: list[Entry], file: InputFile) -> None:
    """Refuse what msgfmt would, such as a file that was cut short."""
    seen = set()
    for entry in entries:
        name = repr((entry.message or entry.context or "")[:40])
        if (entry.context, entry.message) in seen:
            raise invalid_catalogue(file, f"the entry {name} occurs twice")
        if {lines.lstrip().startswith("msgstr[") for lines in entry.written.values()} != {entry.plural is not None}:
            raise invalid_catalogue(file, f"the entry {name} has no msgstr, or one of the wrong kind")
        if _RARE_ESCAPE.search("".join([entry.source, *entry.written.values()])):
            raise DataError(f"{file}, line {entry.line}, has an escape that cannot be kept. Run it through msgcat -e.")
        seen.add((entry.context, entry.message))


def _settle_header(entries: list[Entry], language: str, file: InputFile) -> PluralForms:
    """A catalogue in the model's language keeps its own plural forms, since its translations follow them."""
    header, fields = next(entry for entry in entries if entry.is_header), header_fields(entries)
    begun = [entry for entry in entries if entry.message and any(entry.translations.values())]
    stated = fields.get("Language", "")
    is_ours = same_language(stated, language) if stated else bool(begun)
    if begun and not is_ours:
        raise DataError(
            f"{file} holds translations into '{stated}', and the model translates into '{language}'. Give the "
            "template, or a catalogue of the model's language."
        )
    plurals = [entry for entry in begun if entry.plural is not None]
    count = max((len(entry.translations) for entry in plurals), default=None)
    forms = PluralForms.parse(fields.get("Plural-Forms", "")) if is_ours else None
    if forms is None:
        forms = PluralForms.assumed(stated if is_ours and stated else language, count)
        if not PluralForms.of(language):
            log.warning("The plural forms of '%s' are not known, so English's are used. Check Plural-Forms.", language)
    if any(text and form >= forms.count for entry in plurals for form, text in entry.translations.items()):
        raise DataError(f"{file} has translations for more than {forms.count} plural forms. Correct its Plural-Forms.")
    if begun and not stated:
        log.warning("%s names no language. Its translations are taken to be '%s'.", file, language)

    wanted = {"Language": stated if is_ours and stated else _locale(language), "Plural-Forms": forms.header}
    if "charset=utf-8" not in fields.get("Content-Type", "").lower():
        wanted["Content-Type"] = "text/plain; charset=UTF-8"
    if not is_ours:  # a template, which becomes a catalogue
        wanted |= {"MIME-Version": "1.0", "Content-Transfer-Encoding": "8bit"}
        header.comments = regex.sub(r"(?m)^#, *fuzzy *\n|(?<=^#(?:,.*)?), *fuzzy *(?=,|$)", "", header.comments)
    if not is_ours or "PO-Revision-Date" in fields:
        wanted["PO-Revision-Date"] = datetime.now().astimezone().strftime("%Y-%m-%d %H:%M%z")
    if changes := {name: f"{name}: {value}" for name, value in wanted.items() if fields.get(name) != value}:
        kept = [changes.get(line.partition(":")[0], line) for line in header.translations[0].split("\n") if line]
        added = [line for name, line in changes.items() if name not in fields]
        header.written[0] = _written(header, 0, "".join(f"{line}\n" for line in (*kept, *added)))
    return forms


def _locale(language: str) -> str:
    """A code that states a script stays as it is, since gettext has no one way to write that."""
    return language.replace("-", "_") if re.search(r"@|[-_][A-Za-z]{4}\b", language) else standard_code(language, True)


def _gaps(entry: Entry, forms: PluralForms) -> Iterator[tuple[int, FormatString]]:
    """Yield the form of each missing translation, with the message to translate for it."""
    singular = FormatString(entry.message, entry.flags)
    if entry.plural is None:
        yield from [] if entry.translations[0] else [(0, singular)]
        return
    plural = FormatString(entry.plural, entry.flags)
    # A form that also serves 0 or 21 must have the number in it, which "One file" has not.
    is_alike = singular.directives == plural.directives and _placeholders(singular) == _placeholders(plural)
    may_omit = not singular.directives and set(singular.formats) <= _MAY_OMIT_THE_NUMBER
    singular_serves = is_alike or (forms.only_one and (may_omit or singular.directives == plural.directives))
    for form in range(forms.count):
        if not entry.translations.get(form):
            yield form, singular if form == forms.singular and singular_serves else plural


def _placeholders(message: FormatString) -> list[str]:
    return sorted(PLACEHOLDER.findall(message.message))


def _written(entry: Entry, form: int, text: str) -> str:
    """Return the lines of a translation. One of several lines is written a line at a time, as gettext does."""
    parts = [f'"{polib.escape(part)}"\n' for part in re.findall(r"[^\n]*\n|[^\n]+", text)]
    keyword = "msgstr" if entry.plural is None else f"msgstr[{form}]"
    return f"{keyword} {parts[0]}" if len(parts) == 1 else "".join([f'{keyword} ""\n', *parts])


def _add_notes(entry: Entry, notes: list[str]) -> None:
    """They are translator comments, which go before the other kinds. They replace any earlier ones of ours."""
    lines = "".join(f"# oodnas: {note}\n" for note in dict.fromkeys(notes) if note)
    others = re.sub(r"(?m)^# oodnas: Confidence .*\n", "", entry.comments)
    entry.comments = re.sub(r"(?m)^(?=#[.:,|])", lambda _: lines, others, count=1)


def _mark_fuzzy(entry: Entry) -> None:
    """The flag joins the last line of flags, as msgfmt heeds no other, or else goes before the previous message."""
    if not entry.flags:
        entry.comments = re.sub(r"(?m)^(?=#\|)|\Z", "#, fuzzy\n", entry.comments, count=1)
    elif "fuzzy" not in entry.flags:
        entry.comments = re.sub(r"(?ms)\A(.*^[ \t]*#)(?:,[ \t]*$|(?=,))", r"\1, fuzzy", entry.comments)

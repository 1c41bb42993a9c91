"""Filling the gaps in a gettext catalogue."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime

import polib

from oodnas.corpora.formats.gettext import PluralForms, catalogue_lines, invalid_catalogue, open_catalogue
from oodnas.corpora.formats.streams import InputFile
from oodnas.corpora.languages import same_language, standard_code
from oodnas.documents.format_strings import FormatString
from oodnas.documents.messages import Message, Resources
from oodnas.errors import DataError
from oodnas.progress import log
from oodnas.translation.text.placeholders import PLACEHOLDER

_RARE_ESCAPE = re.compile(r'(?<!\\)(?:\\\\)*\\[^\\"ntrvbf]')  # which polib would read as other text
_WELL_QUOTED = re.compile(r'\s*(?:#.*|(?:msg[\w\[\]]+\s*)?"(?:[^"\\]|\\.)*")?\s*')
_MAY_OMIT_THE_NUMBER = {"c", "objc", "php", "javascript", "perl", "sh", "kde", "csharp", "java", "python-brace"}

_KEYWORD = re.compile(r'\s*(msg[\w\[\]]+)?\s*"(.*)"\s*')


@dataclass
class Entry:
    """The lines of an entry that is not obsolete, with the comments before it.

    Only the lines that must change are rewritten. polib would write a catalogue back without some of its comments.
    """

    comments: list[str] = field(default_factory=list)
    fields: dict[str, list[str]] = field(default_factory=dict)  # the lines of each, by keyword
    line: int | None = None  # of its first field

    def text(self, keyword: str) -> str:
        parts = (_KEYWORD.fullmatch(line) for line in self.fields.get(keyword, ()))
        return str(polib.unescape("".join(part[2] for part in parts if part)))

    def set_text(self, keyword: str, text: str) -> None:
        """A text of several lines is written a line at a time, as gettext does."""
        parts = [f'"{polib.escape(part)}"' for part in re.findall(r"[^\n]*\n|[^\n]+", text)]
        others = [line for line in self.fields.get(keyword, ()) if not _KEYWORD.fullmatch(line)]
        lines = [f"{keyword} {parts[0]}"] if len(parts) == 1 else [f'{keyword} ""', *parts]
        self.fields[keyword] = [*lines, *others]

    @property
    def translations(self) -> list[str]:
        """The keywords of its translations."""
        return [keyword for keyword in self.fields if keyword.startswith("msgstr")]

    @property
    def flags(self) -> list[str]:
        lines = (self.comments[place] for place in self._own_comments("#,"))
        return [flag.strip() for line in lines for flag in line.strip()[2:].split(",") if flag.strip()]

    def mark_fuzzy(self) -> None:
        if "fuzzy" in self.flags:
            return
        if places := self._own_comments("#,"):
            last = places[-1]  # msgfmt heeds no earlier one
            self.comments[last] = f"#, fuzzy,{self.comments[last].strip()[2:]}".rstrip(", ")
        else:
            self.comments.insert([*self._own_comments("#|"), len(self.comments)][0], "#, fuzzy")

    def unmark_fuzzy(self) -> None:
        for place in reversed(self._own_comments("#,")):
            others = re.sub(r",\s*fuzzy\s*(?=,|$)", "", self.comments[place].strip())
            self.comments[place : place + 1] = [others] * (others != "#")

    def lines(self) -> list[str]:
        return [*self.comments, *(line for lines in self.fields.values() for line in lines)]

    def _own_comments(self, mark: str) -> list[int]:
        """Return the places of those with this mark. Any before an obsolete entry are that entry's."""
        lines = [line.lstrip() for line in self.comments]
        start = max((place + 1 for place, line in enumerate(lines) if line.startswith("#~")), default=0)
        return [place for place in range(start, len(lines)) if lines[place].startswith(mark)]


class Catalogue(Resources):
    """Each message without a translation gets one, which is marked fuzzy."""

    def read(self) -> None:
        self._entries = split_entries(_read(self.file))
        entries = [entry for entry in self._entries if entry.text("msgid")]
        if not entries:
            raise DataError(f"{self.file} holds no messages. Check that it is a gettext catalogue.")
        _check_entries(self._entries, self.file)
        header = next((entry for entry in self._entries if _is_header(entry)), None)
        if header is None:
            self._entries.insert(0, header := Entry(fields={"msgid": ['msgid ""'], "msgstr": ['msgstr ""', ""]}))
        forms = _settle_header(header, entries, self.languages[1], self.file)
        for entry in entries:  # a template's surplus forms
            for keyword in entry.translations[forms.count :] if "msgid_plural" in entry.fields else ():
                del entry.fields[keyword]
        self._gaps = [(entry, own) for entry in entries if (own := dict(_gaps(entry, forms)))]
        self._messages = {
            one: Message(self, [one.masked], entry.line, one.is_icu)
            for entry, own in self._gaps
            for one in dict.fromkeys(own.values())
        }

    def render(self) -> bytes:
        for entry, own in self._gaps:
            texts = {keyword: self._translation(one) for keyword, one in own.items()}
            if None in texts.values():  # a format directive was lost
                self.untranslated += [self._messages[one].segment for one in own.values()]
            else:
                _fill(entry, {keyword: str(text) for keyword, text in texts.items()})
        end = "\r\n" if self.content.partition(b"\n")[0].endswith(b"\r") else "\n"
        return "".join(line + end for entry in self._entries for line in entry.lines()).encode()

    def _translation(self, source: FormatString) -> str | None:
        """What is not prose is copied."""
        message = self._messages[source]
        if not message.is_prose:
            return source.message
        return None if (content := message.translation()) is None else source.restore("".join(map(str, content)))


def _read(file: InputFile) -> list[str]:
    try:
        lines = list(catalogue_lines(file))
    except ValueError as error:
        raise invalid_catalogue(file, error) from error
    for number, line in enumerate(lines, 1):
        if not _WELL_QUOTED.fullmatch(line):
            raise invalid_catalogue(file, f"line {number} is no comment, and no whole string in quotes")
        if not line.startswith("#") and _RARE_ESCAPE.search(line):
            raise DataError(f"{file}, line {number}, has an escape that cannot be kept. Run it through msgcat -e.")
    open_catalogue(file)  # which checks the order of the keywords
    return lines


def _check_entries(entries: list[Entry], file: InputFile) -> None:
    """Refuse what polib lets pass and msgfmt does not, such as a file that was cut short."""
    seen = set()
    for entry in (entry for entry in entries if entry.fields):
        key = ("msgctxt" in entry.fields, entry.text("msgctxt"), entry.text("msgid"))
        name = repr((entry.text("msgid") or entry.text("msgctxt"))[:40])
        if key in seen:
            raise invalid_catalogue(file, f"the entry {name} occurs twice")
        if {keyword != "msgstr" for keyword in entry.translations} != {"msgid_plural" in entry.fields}:
            raise invalid_catalogue(file, f"the entry {name} has no msgstr, or one of the wrong kind")
        seen.add(key)


def _is_header(entry: Entry) -> bool:
    return "msgid" in entry.fields and "msgctxt" not in entry.fields and not entry.text("msgid")


def _settle_header(header: Entry, entries: list[Entry], language: str, file: InputFile) -> PluralForms:
    """A catalogue in the model's language keeps its own plural forms, since its translations follow them."""
    lines = [line for line in header.text("msgstr").split("\n") if line]
    fields = {name: value.strip() for name, _, value in (line.partition(":") for line in lines)}
    begun = [entry for entry in entries if any(map(entry.text, entry.translations))]
    stated = fields.get("Language", "")
    is_ours = same_language(stated, language) if stated else bool(begun)
    if begun and not is_ours:
        raise DataError(
            f"{file} holds translations into '{stated}', and the model translates into '{language}'. Give the "
            "template, or a catalogue of the model's language."
        )
    plurals = [entry for entry in begun if "msgid_plural" in entry.fields]
    count = max((len(entry.translations) for entry in plurals), default=None)
    forms = PluralForms.parse(fields.get("Plural-Forms", "")) if is_ours else None
    if forms is None:
        forms = PluralForms.assumed(stated if is_ours and stated else language, count)
        if not PluralForms.of(language):
            log.warning("The plural forms of '%s' are not known, so English's are used. Check Plural-Forms.", language)
    if any(entry.text(keyword) for entry in plurals for keyword in entry.translations[forms.count :]):
        raise DataError(f"{file} has translations for more than {forms.count} plural forms. Correct its Plural-Forms.")
    if begun and not stated:
        log.warning("%s names no language. Its translations are taken to be '%s'.", file, language)

    wanted = {"Language": stated if is_ours and stated else _locale(language), "Plural-Forms": forms.header}
    if "charset=utf-8" not in fields.get("Content-Type", "").lower():
        wanted["Content-Type"] = "text/plain; charset=UTF-8"
    if not is_ours:  # a template, which becomes a catalogue
        wanted |= {"MIME-Version": "1.0", "Content-Transfer-Encoding": "8bit"}
        header.unmark_fuzzy()
    if not is_ours or "PO-Revision-Date" in fields:
        wanted["PO-Revision-Date"] = datetime.now().astimezone().strftime("%Y-%m-%d %H:%M%z")
    if changes := {name: f"{name}: {value}" for name, value in wanted.items() if fields.get(name) != value}:
        kept = [changes.get(line.partition(":")[0], line) for line in lines]
        added = [line for name, line in changes.items() if name not in fields]
        header.set_text("msgstr", "".join(f"{line}\n" for line in (*kept, *added)))
    return forms


def _locale(language: str) -> str:
    """A code that states a script stays as it is, since gettext has no one way to write that."""
    return language.replace("-", "_") if re.search(r"@|[-_][A-Za-z]{4}\b", language) else standard_code(language, True)


def _gaps(entry: Entry, forms: PluralForms) -> Iterator[tuple[str, FormatString]]:
    """Yield the keyword of each missing translation, with the message to translate for it."""
    singular = FormatString(entry.text("msgid"), entry.flags)
    if "msgid_plural" not in entry.fields:
        yield from [] if entry.text("msgstr") else [("msgstr", singular)]
        return
    plural = FormatString(entry.text("msgid_plural"), entry.flags)
    # A form that also serves 0 or 21 must have the number in it, which "One file" has not.
    is_alike = singular.directives == plural.directives and _placeholders(singular) == _placeholders(plural)
    may_omit = not singular.directives and set(singular.formats) <= _MAY_OMIT_THE_NUMBER
    singular_serves = is_alike or (forms.only_one and (may_omit or singular.directives == plural.directives))
    for form in range(forms.count):
        if not entry.text(f"msgstr[{form}]"):
            yield f"msgstr[{form}]", singular if form == forms.singular and singular_serves else plural


def _placeholders(message: FormatString) -> list[str]:
    return sorted(PLACEHOLDER.findall(message.message))


def _fill(entry: Entry, texts: dict[str, str]) -> None:
    for keyword, text in texts.items():
        entry.set_text(keyword, text)
    ordered = sorted(entry.fields, key=lambda keyword: (keyword.startswith("msgstr"), keyword.partition("[")[2]))
    entry.fields = {keyword: entry.fields[keyword] for keyword in ordered}
    entry.mark_fuzzy()


def split_entries(lines: list[str]) -> list[Entry]:
    """The last entry has no fields, and holds what follows the last message."""
    entries, loose, keyword = [Entry()], [], ""
    for number, line in enumerate(lines, 1):
        if not (found := _KEYWORD.fullmatch(line)):
            loose.append(line)
            continue
        if found[1] in ("msgctxt", "msgid") and entries[-1].translations:
            entries.append(Entry())
        entry = entries[-1]
        entry.line = entry.line or number
        (entry.fields[keyword] if entry.fields else entry.comments).extend(loose)
        keyword, loose = found[1] or keyword, []
        entry.fields.setdefault(keyword, []).append(line)
    return [*entries, Entry(loose)]

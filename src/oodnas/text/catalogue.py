"""Filling the gaps in a gettext catalogue."""

import re
from collections.abc import Callable, Iterator
from datetime import datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import polib

from oodnas.data.formats.gettext import catalogue_lines, invalid_catalogue
from oodnas.data.languages import same_language
from oodnas.data.streams import InputFile
from oodnas.errors import DataError
from oodnas.progress import log
from oodnas.text.plurals import PluralForms
from oodnas.text.slots import HOLE, with_holes
from oodnas.text.spans import Kind, find_spans

_RARE_ESCAPE = re.compile(r'(?<!\\)(?:\\\\)*\\[^\\"ntrvbf]')  # which polib would write back as other text
_WELL_QUOTED = re.compile(r'\s*(?:#.*|(?:msg[\w\[\]]+\s*)?"(?:[^"\\]|\\.)*")?\s*')
_DIRECTIVE = re.compile(r"%(?:\([^)]*\)|\d+\$)?[-+ #0']*[\d*]*(?:\.[\d*]+)?(?:<\w+>|[hlLjzt]*.)")
_PRINTF = {"c-format", "python-format", "php-format", "javascript-format", "objc-format", "perl-format"}


def translate_catalogue(file: InputFile, language: str, translate: Callable[[list[str]], list[str]]) -> tuple[str, int]:
    """Return the catalogue with a fuzzy translation wherever it had none, and the number of such entries."""
    catalogue = _read(file)
    entries = [entry for entry in catalogue if not entry.obsolete]
    forms = _settle_header(catalogue, language, file)
    gaps = [(entry, *gap) for entry in entries for gap in _gaps(entry, forms)]
    messages = list(dict.fromkeys(message for _, _, message in gaps))
    translations = dict(zip(messages, translate(messages), strict=True))
    texts = [_escaped(translations[message], entry.flags) or message for entry, _, message in gaps]
    unsafe = {
        id(entry)
        for (entry, _, message), text in zip(gaps, texts, strict=True)
        if _PRINTF.intersection(entry.flags) and _directives(text) != _directives(message)
    }
    if unsafe:
        log.warning("Entries left untranslated, since their format directives could not be kept: %d", len(unsafe))
    for (entry, form, _), text in zip(gaps, texts, strict=True):
        if id(entry) in unsafe:
            continue
        if form is None:
            entry.msgstr = text
        else:
            entry.msgstr_plural = {n: own for n, own in entry.msgstr_plural.items() if own or n < forms.count}
            entry.msgstr_plural[form] = text
        if "fuzzy" not in entry.flags:
            entry.flags.insert(0, "fuzzy")
    return str(catalogue), len({id(entry) for entry, _, _ in gaps} - unsafe)


def _read(file: InputFile) -> Any:
    """From a string, polib would end a line at U+2028, so it is given a file."""
    try:
        lines = [f"{line}\n" for line in catalogue_lines(file)]
        for number, line in enumerate(lines, 1):
            if not _WELL_QUOTED.fullmatch(line):
                raise invalid_catalogue(file, f"line {number} is no comment, and no whole string in quotes")
            if not line.startswith("#") and _RARE_ESCAPE.search(line):
                raise DataError(f"{file}, line {number}, has an escape that cannot be kept. Run it through msgcat -e.")
        with TemporaryDirectory() as folder:
            (copy := Path(folder, "copy.po")).write_bytes("".join(lines).encode())
            catalogue = polib.pofile(str(copy), encoding="utf-8", wrapwidth=79)
    except (OSError, ValueError, LookupError) as error:
        raise invalid_catalogue(file, re.sub(r" \S*copy\.po", "", str(error))) from error
    if not catalogue:
        raise DataError(f"{file} holds no messages. Check that it is a gettext catalogue.")
    return catalogue


def _settle_header(catalogue: Any, language: str, file: InputFile) -> PluralForms:
    """A catalogue in the model's language keeps its own plural forms, since its translations follow them."""
    header, stated = catalogue.metadata, catalogue.metadata.get("Language", "")
    is_begun = any(entry.msgstr or any(entry.msgstr_plural.values()) for entry in catalogue if not entry.obsolete)
    is_ours = same_language(stated, language) if stated else is_begun
    if is_begun and not is_ours:
        raise DataError(
            f"{file} holds translations into '{stated}', and the model translates into '{language}'. Give the "
            "template, or a catalogue of the model's language."
        )
    forms = (is_ours and PluralForms.parse(header.get("Plural-Forms", ""))) or PluralForms.of(language)
    if any(own and form >= forms.count for entry in catalogue for form, own in entry.msgstr_plural.items()):
        raise DataError(f"{file} has translations for more than {forms.count} plural forms. Correct its Plural-Forms.")
    if is_begun and not stated:
        log.warning("%s names no language. Its translations are taken to be '%s'.", file, language)
    header["Language"] = stated if is_ours and stated else language.replace("-", "_")
    header["Plural-Forms"] = forms.header
    header["PO-Revision-Date"] = datetime.now().astimezone().strftime("%Y-%m-%d %H:%M%z")
    header |= {"MIME-Version": "1.0", "Content-Type": "text/plain; charset=UTF-8", "Content-Transfer-Encoding": "8bit"}
    catalogue.metadata_is_fuzzy = False
    return forms


def _gaps(entry: Any, forms: PluralForms) -> Iterator[tuple[int | None, str]]:
    """Yield each missing plural form, or None for an entry without plurals, with the message to translate for it."""
    if not entry.msgid_plural:
        if entry.msgid and not entry.msgstr:
            yield None, entry.msgid
        return
    # A form that also serves 0 or 21 must have the number in it, which "One file" has not.
    singular_serves = forms.only_one or _placeholders(entry.msgid) == _placeholders(entry.msgid_plural)
    for form in range(forms.count):
        if not entry.msgstr_plural.get(form):
            yield form, entry.msgid if form == forms.singular and singular_serves else entry.msgid_plural


def _placeholders(text: str) -> list[str]:
    return sorted(span.text for span in find_spans(text) if span.kind is Kind.NOUN)


def _directives(text: str) -> list[str]:
    return sorted(found for found in _DIRECTIVE.findall(text) if found != "%%")


def _escaped(text: str, flags: list[str]) -> str:
    """Double a percent sign or a brace of the model's own, which a format string would take for a directive."""
    special = "%" * bool(_PRINTF.intersection(flags)) + "{}" * ("python-brace-format" in flags)
    if not special:
        return text
    spans = [span for span in find_spans(text) if span.kind is not Kind.NUMBER]
    kept = iter(spans)
    pattern = "|".join([HOLE, *(f"{re.escape(sign)}+" for sign in special)])
    return re.sub(
        pattern, lambda found: next(kept).text if found[0] == HOLE else found[0][0] * 2, with_holes(text, spans)
    )

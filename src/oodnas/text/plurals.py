"""A language's plural forms, as gettext counts them."""

from __future__ import annotations

import gettext
import re
from contextlib import suppress
from dataclasses import dataclass

from babel import Locale, UnknownLocaleError
from babel.messages.plurals import PLURALS
from babel.plural import to_gettext

from oodnas.progress import log

_HEADER = re.compile(r"\s*nplurals\s*=\s*([1-9])\s*;\s*plural\s*=([^;]+);?\s*")


@dataclass(frozen=True)
class PluralForms:
    header: str
    count: int
    singular: int | None  # the form for 1, unless it is the only one
    only_one: bool  # whether that form serves no other number

    @classmethod
    def parse(cls, header: str) -> PluralForms | None:
        """Return None for anything but a usable `Plural-Forms`, such as a template's."""
        if found := _HEADER.fullmatch(header):
            with suppress(ValueError, ArithmeticError):
                count, forms = int(found[1]), list(map(gettext.c2py(found[2]), range(200)))
                return cls(header, count, forms[1] if count > 1 else None, forms.count(forms[1]) == 1)
        return None

    @classmethod
    def of(cls, language: str) -> PluralForms:
        """Take Babel's table for gettext where it has the language, and otherwise Unicode's rules."""
        try:
            locale = Locale.parse(language.partition("@")[0].replace("-", "_"))
            usual = PLURALS.get(str(locale)) or PLURALS.get(locale.language)
            header = "nplurals={}; plural={};".format(*usual) if usual else to_gettext(locale.plural_form)
        except (UnknownLocaleError, ValueError):
            log.warning("The plural forms of '%s' are not known, so English's are used. Check Plural-Forms.", language)
            header = "nplurals=2; plural=(n != 1);"
        forms = cls.parse(header)
        assert forms is not None
        return forms

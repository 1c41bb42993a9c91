"""A language's plural forms, as gettext counts them."""

from __future__ import annotations

import gettext
import re
from contextlib import suppress
from dataclasses import dataclass

from babel import Locale, UnknownLocaleError
from babel.messages.plurals import PLURALS
from babel.plural import to_gettext

from oodnas.data.languages import standard_code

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
    def of(cls, language: str) -> PluralForms | None:
        """Take Babel's table for gettext where it has the language, and otherwise Unicode's rules."""
        try:
            locale = Locale.parse(standard_code(language, with_region=True).replace("-", "_"))
        except (UnknownLocaleError, ValueError):
            return None if standard_code(language, True) == (base := standard_code(language)) else cls.of(base)
        usual = PLURALS.get(str(locale)) or PLURALS.get(locale.language)
        return cls.parse("nplurals={}; plural={};".format(*usual) if usual else to_gettext(locale.plural_form))

    @classmethod
    def assumed(cls, language: str, count: int | None) -> PluralForms:
        """Return the forms for a catalogue that states none, and whose translations have `count`, if there are any."""
        forms = cls.of(language)
        if forms and (count != 2 or forms.count == 2):
            return forms
        # gettext reads such a catalogue as having a singular and a plural. In French, zero is singular too.
        with_zero = forms is not None and forms.count > 1 and gettext.c2py(forms.rule)(0) == forms.singular
        return cls(f"nplurals=2; plural=({'n > 1' if with_zero else 'n != 1'});", 2, 0, not with_zero)

    @property
    def rule(self) -> str:
        return self.header.partition("plural=")[2].rstrip("; ")

"""Date patterns and units are told from words that look like them."""

import pytest
from babel import Locale

from oodnas.documents.notation import has_quoted_words, is_notation

DATES = ["EEEE d MMMM", "h:mm a", "M/d", "yyyyMMdd_HHmmss", "YYYY-MM-DDTHH:mm:ssZ", "MMMM Do, YYYY", "yMMMEd", "h:mma"]
DATES += ["Y-m-d H:i", "F j, Y", "%Y-%m-%dT%H:%M", "%-d %b", "hh:mm tt", "yyyy年M月d日", "LLLL", "d MMM 'at' HH:mm"]
UNITS = ["°F", "km/h", "hPa", "µg/m³", "kWh", "MiB", "Mbit/s", "mAh", "L/100 km", "%d km", "{0} h {1} min", "(kg)"]
WORDS = ["May", "Add", "Day", "Days", "Yes", "Hmm", "Mass", "Miss", "All", "Add a day", "I", "Do", "am", "in", "bar"]
WORDS += [
    "Use dd/MM/yyyy",
    "Speed in km/h",
    "%d days",
    "Sat",
    "Ms",
    "Me",
    "A %s",
    "sign-in",
    "Mamma",
    "I'm",
    "[a dog]",
]


@pytest.mark.parametrize("text", [*DATES, *UNITS, "pt-BR", "zh_Hant_TW"])
def test_notation_is_recognised(text):
    assert is_notation(text)


@pytest.mark.parametrize("text", WORDS)
def test_words_are_not_notation(text):
    assert not is_notation(text)


@pytest.mark.parametrize("language", ["en", "en_GB", "de", "fr", "es", "sw", "ru"])
def test_unicodes_own_patterns_are_recognised(language):
    locale = Locale.parse(language)
    patterns = [one.pattern for one in (*locale.date_formats.values(), *locale.time_formats.values())]
    assert [pattern for pattern in patterns if not is_notation(pattern)] == []


def test_a_pattern_may_hold_words():
    assert has_quoted_words("[Today at] HH:mm")
    assert not has_quoted_words("yyyy-MM-dd'T'HH:mm")

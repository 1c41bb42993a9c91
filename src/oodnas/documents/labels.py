"""The language labels inside a document, and the direction in which a language is written."""

from oodnas.corpora.languages import is_language, same_language, standard_code, usual_script
from oodnas.corpora.text import Languages

_RIGHT_TO_LEFT = {"Adlm", "Arab", "Aran", "Hebr", "Mand", "Mend", "Nkoo", "Rohg", "Samr", "Syrc", "Thaa", "Yezi"}


def language_tag(language: str) -> str:
    """Return its label in a document, such as `pt-BR`."""
    return standard_code(language, True).replace("_", "-")


def is_foreign(label: str, language: str) -> bool:
    """Return whether the label names another language. A regional variety or an unknown label does not."""
    if not (is_language(label) and is_language(language)) or label.lower().startswith(("x-", "mul")):
        return False
    return not same_language(standard_code(label), standard_code(language))


def is_stale(label: str, languages: Languages) -> bool:
    """Return whether the label names the source language, and so must name the target in the translation."""
    return same_language(label, languages[0]) and not same_language(*languages)


def direction(language: str) -> str:
    return "rtl" if usual_script(language) in _RIGHT_TO_LEFT else "ltr"

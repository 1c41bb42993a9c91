"""Which labels mean the same language: `ig`, `ibo`, `ibo_Latn`, `IG-ng` and `Igbo` all do."""

import re
from collections.abc import Iterable
from functools import lru_cache

import langcodes
from langcodes import Language

from oodnas.corpora.text import listing
from oodnas.errors import DataError

_LONGEST_LABEL = 60
_LOCALE = re.compile(r"([\w-]+)(?:\.[\w-]+(?=@)|\.(?i:utf-?8))?(?:@(\w+))?")  # as in sr_RS.UTF-8@latin
_MODIFIERS = {"latin": "Latn", "latn": "Latn", "iqtelif": "Latn", "cyrillic": "Cyrl", "devanagari": "Deva"}
_QUALIFIED = re.compile(r"([^()]+)\(([^()]+)\)")  # as in Serbian (Latin)


def is_language(label: str) -> bool:
    return _parse(label) is not None


def standard_code(label: str, with_region: bool = False) -> str:
    """Return the code that libraries know the language by: `de` for `deu`, `de_CH` or `German`.

    `with_region` keeps a region that is stated, as in `de_CH`. An unknown label comes back as it is.
    """
    if (language := _parse(label)) is None:
        return label
    typed = re.split("[-_@.]", label.lower())[0]  # a two-letter code is kept, so `nb` does not become `no`
    return "_".join(
        filter(None, [typed if len(typed) == 2 else language.language, language.territory if with_region else None])
    )


def language_name(label: str) -> str:
    """Return the language's name in English. An unknown label comes back as it is."""
    return Language.get(standard_code(label)).display_name() if is_language(label) else label


def is_major_language(label: str) -> bool:
    """Whether it has a two-letter code. Many ordinary words, such as `key` and `Label`, name some other language."""
    language = _parse(label)
    return language is not None and len(language.language or "") == 2


def usual_script(label: str) -> str | None:
    """Return the ISO 15924 code of the script that the language is expected in."""
    language = _parse(label)
    return language.maximize().script if language else None


@lru_cache(maxsize=4096)
def same_language(first: str, second: str) -> bool:
    """Whether two labels mean the same language. Regions and scripts are compared only if both labels state one."""
    if _plain(first) == _plain(second):
        return True
    one, other = _parse(first), _parse(second)
    if one is None or other is None or one.language != other.language:
        return False
    details = ((one.territory, other.territory), (_stated_script(one), _stated_script(other)))
    return all(a == b or None in (a, b) for a, b in details)


def same_variety(first: str, second: str) -> bool:
    """Whether two labels say exactly the same, as `id` and `Indonesian` do, and `pt` and `pt-BR` do not."""
    return _parse(first) == _parse(second)


def find_language(wanted: str, labels: Iterable[str], origin: object) -> str | None:
    """Return the label that means `wanted`. An exact spelling wins; otherwise several matches are an error."""
    matches = [label for label in dict.fromkeys(labels) if same_language(wanted, label)]
    matches = [label for label in matches if _plain(label) == _plain(wanted)][:1] or matches
    if len(matches) > 1:
        raise several_kinds(wanted, matches, origin)
    return matches[0] if matches else None


def several_kinds(wanted: str, labels: list[str], origin: object) -> DataError:
    return DataError(f"{origin} has several kinds of '{wanted}': {listing(labels)}. Ask for one of those codes.")


@lru_cache(maxsize=4096)
def _parse(label: str) -> Language | None:
    label = label.strip()
    if len(label) > _LONGEST_LABEL:
        return None
    if (qualified := _QUALIFIED.fullmatch(label)) and (base := _parse(qualified[1])):
        return _qualify(base, qualified[2])
    language = _from_code(label) or _from_name(label)
    if language is None or language.language is None:
        return None
    language = language.prefer_macrolanguage()  # FLORES writes swh for sw, and arb for ar
    return language.update_dict({"language": "no"}) if language.language == "nb" else language


def _from_code(label: str) -> Language | None:
    if not (locale := _LOCALE.fullmatch(label)):
        return None
    try:
        language = Language.get(locale[1])
    except ValueError:
        return None
    script = next((code for name, code in _MODIFIERS.items() if (locale[2] or "").lower().endswith(name)), None)
    return language.update_dict({"script": script or language.script}) if language.is_valid() else None


def _from_name(name: str) -> Language | None:
    if len(name) <= 3 and name.isascii():
        return None
    language = _look_up("language", name)
    # The look-up ignores whatever follows a name, so it would take "English is hard" for English.
    return language if name.isalpha() or language != _look_up("language", name[:-1]) else None


def _look_up(kind: str, name: str) -> Language | None:
    try:
        return langcodes.find_name(kind, name)
    except LookupError:
        return None


def _qualify(base: Language, detail: str) -> Language:
    """Add the script or region that `detail` states, if it states one."""
    if (full := _from_code(detail)) and full.language == base.language:
        return full
    stated = _from_code(f"und-{detail}") or _look_up("script", detail) or _look_up("territory", detail)
    return base.update_dict({"script": stated.script, "territory": stated.territory}) if stated else base


def _plain(label: str) -> str:
    return label.strip().casefold().replace("_", "-")


def _stated_script(language: Language) -> str | None:
    """A region implies a script: zh-CN is Simplified."""
    return language.maximize().script if language.territory else language.script

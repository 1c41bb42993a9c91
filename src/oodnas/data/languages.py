"""Which labels mean the same language: `ig`, `ibo`, `ibo_Latn`, `IG-ng` and `Igbo` all do."""

from collections.abc import Iterable
from functools import lru_cache

import langcodes

from oodnas.errors import DataError


@lru_cache(maxsize=4096)
def _parse(label: str) -> langcodes.Language | None:
    label = label.strip()
    try:
        if (language := langcodes.Language.get(label)).is_valid():
            return language
    except ValueError:
        pass
    try:
        return langcodes.find(label) if len(label) > 3 and label.isalpha() else None
    except LookupError:
        return None


def _plain(label: str) -> str:
    return label.strip().casefold().replace("_", "-")


def is_language(label: str) -> bool:
    return _parse(label) is not None


def same_language(first: str, second: str) -> bool:
    """A region or a script tells two labels apart only where both state one."""
    if _plain(first) == _plain(second):
        return True
    one, other = _parse(first), _parse(second)
    if one is None or other is None or one.language != other.language:
        return False
    details = ((one.territory, other.territory), (one.script, other.script))
    return all(a == b or None in (a, b) for a, b in details)


def find_language(wanted: str, labels: Iterable[str], origin: object) -> str | None:
    """The label that means `wanted`. Its own spelling wins; several near ones are an error."""
    matches = [label for label in dict.fromkeys(labels) if same_language(wanted, label)]
    matches = [label for label in matches if _plain(label) == _plain(wanted)][:1] or matches
    if len(matches) > 1:
        raise DataError(f"{origin} has several kinds of '{wanted}': {', '.join(matches)}. Ask for one of those codes.")
    return matches[0] if matches else None

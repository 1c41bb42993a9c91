"""Tables of plain text cells, and their layout for the terminal."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from tabulate import tabulate

FEWEST_PAIRS = 30  # on fewer, a difference in score is mostly chance, and the bootstrap cannot tell


@dataclass(frozen=True)
class Table:
    title: str
    headers: list[str]
    rows: list[list[str]]
    note: str = ""
    prose: bool = False  # its cells are sentences, not figures


def too_few_note(sizes: Iterable[tuple[str, int]]) -> str:
    """Name the sets, given with their sizes, that are too small to compare models on."""
    small = [f"{name} ({pairs})" for name, pairs in sizes if pairs < FEWEST_PAIRS]
    return f"Too few pairs to compare models, which takes {FEWEST_PAIRS}: {', '.join(small)}." if small else ""


class SetLabels(dict[tuple[str, object], str]):
    """A label for each name and fingerprint. Sets of one name with different text are numbered."""

    def __missing__(self, key: tuple[str, object]) -> str:
        namesakes = sum(name == key[0] for name, _ in self)
        return self.setdefault(key, f"{key[0]} #{namesakes + 1}" if namesakes else key[0])


def choice_fingerprint(config: dict[str, Any], name: str) -> object:
    """Identify the text behind a run's `validation` or `stand_in` score."""
    return config.get("fingerprints", {}).get("valid" if name == "validation" else name)


def text_table(rows: Sequence[Sequence[object]], headers: Sequence[str]) -> str:
    """Lay out a table with the first column aligned left, and the others right."""
    alignment = ["left", *["right"] * (len(headers) - 1)]
    return tabulate(rows, headers, disable_numparse=True, colalign=alignment if rows else None, missingval="-")

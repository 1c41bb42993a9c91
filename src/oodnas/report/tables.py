"""Tables of plain text cells, and their layout for the terminal."""

from collections.abc import Sequence
from dataclasses import dataclass

from tabulate import tabulate


@dataclass(frozen=True)
class Table:
    title: str
    headers: list[str]
    rows: list[list[str]]
    note: str = ""
    prose: bool = False  # its cells are sentences, not figures


def text_table(rows: Sequence[Sequence[object]], headers: Sequence[str]) -> str:
    """Lay out a table with the first column aligned left, and the others right."""
    alignment = ["left", *["right"] * (len(headers) - 1)]
    return tabulate(rows, headers, disable_numparse=True, colalign=alignment if rows else None, missingval="-")

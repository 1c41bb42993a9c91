"""Tables for the terminal."""

from collections.abc import Sequence

from tabulate import tabulate


def text_table(rows: Sequence[Sequence[object]], headers: Sequence[str]) -> str:
    """The first column is text; the others are set to the right."""
    alignment = ["left", *["right"] * (len(headers) - 1)]
    return tabulate(rows, headers, disable_numparse=True, colalign=alignment if rows else None, missingval="-")

"""Two files, in which line n of one translates line n of the other."""

from collections.abc import Iterator
from itertools import chain, islice, zip_longest

from oodnas.data.lines import read_lines
from oodnas.data.notes import Notes
from oodnas.data.streams import InputFile
from oodnas.data.text import Pair
from oodnas.errors import DataError


def read_aligned(source_file: InputFile, target_file: InputFile, notes: Notes) -> Iterator[Pair]:
    lines = _side_by_side(source_file, target_file)
    last_source = last_target = 0  # the last lines with text
    for number, (source, target) in enumerate(lines, 1):
        last_source, last_target = number if source else last_source, number if target else last_target
        if source is not None and target is not None:
            yield source, target
        elif (source or target or "").strip():  # blank lines at the end of one file shift nothing
            longer, shorter = (source_file, target_file) if target is None else (target_file, source_file)
            total = number + sum(1 for _ in lines)
            raise DataError(
                f"{longer} has {total} lines but {shorter} has {sum(1 for _ in read_lines(shorter))}, so line "
                f"{number} has no partner. Give both files one line per pair; look for a split or missing line."
            )
    if last_source != last_target:
        notes.warn(
            f"The text of {source_file} ends at line {last_source}, and that of {target_file} at line {last_target}. "
            "Check that no line is split or missing."
        )


def _side_by_side(*files: InputFile) -> Iterator[tuple[str | None, ...]]:
    """In a file whose only LF is at its end, CRs end the lines, provided that the other file then has as many."""
    sides = [read_lines(file) for file in files]
    heads = [list(islice(lines, 2)) for lines in sides]
    if any(len(head) == 1 and "\r" in head[0] for head in heads):
        split = [head[0].split("\r") if len(head) == 1 else None for head in heads]
        counts = {len(lines) if lines else sum(1 for _ in read_lines(f)) for lines, f in zip(split, files, strict=True)}
        if len(counts) == 1 or min(counts) > 1:
            heads = [lines or head for lines, head in zip(split, heads, strict=True)]
    return zip_longest(*map(chain, heads, sides))

"""Two files, in which line n of one translates line n of the other."""

from collections.abc import Iterator
from itertools import zip_longest

from oodnas.data.lines import read_lines
from oodnas.data.streams import InputFile
from oodnas.data.text import Pair
from oodnas.errors import DataError
from oodnas.progress import log


def read_aligned(source_file: InputFile, target_file: InputFile) -> Iterator[Pair]:
    lines = zip_longest(read_lines(source_file), read_lines(target_file))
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
        log.warning(
            "The text of %s ends at line %d, and that of %s at line %d. Check that no line is split or missing.",
            *(source_file, last_source, target_file, last_target),
        )

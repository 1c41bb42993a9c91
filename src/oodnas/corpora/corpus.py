"""A parallel corpus, wherever its text comes from."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial

from oodnas.corpora.formats.fields import Notes
from oodnas.corpora.text import Pair, tidy
from oodnas.errors import DataError
from oodnas.progress import log


@dataclass(frozen=True)
class Corpus:
    label: str  # names it in messages
    raw_pairs: Callable[[], Iterable[Pair]]  # as stored, empty sides included; can be read many times
    identity: Callable[[], object]  # plain data that changes whenever the pairs would
    scores: Callable[[], Iterable[float]] | None = None  # a quality score for each raw pair; higher is better
    distinct: bool = False  # whether to remove duplicate pairs when it is used as a test
    notes: Notes = field(default_factory=Notes)  # filled in as it is read
    is_generated: bool = False  # generated text is not expected to look like real text

    def pairs(self, on_empty: Callable[[int], None] | None = None) -> Iterator[Pair]:
        """Yield tidied pairs, dropping those with an empty side. Their count goes to `on_empty`, or to a warning."""
        kept = empty = 0
        for raw_source, raw_target in self.raw_pairs():
            source, target = tidy(raw_source), tidy(raw_target)
            if source and target:
                kept += 1
                yield source, target
            else:
                empty += 1
        if not kept:
            raise DataError(f"{self.label} holds no pair with text on both sides. Check the files and languages.")
        if empty:
            (on_empty or partial(warn_of_empty_pairs, self.label))(empty)


def warn_of_empty_pairs(label: str, count: int) -> None:
    log.warning("%s: pairs left out for an empty side: %d", label, count)

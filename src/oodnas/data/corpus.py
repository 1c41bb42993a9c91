"""A parallel corpus, wherever its text comes from."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

from oodnas.data.text import Pair, tidy
from oodnas.errors import DataError
from oodnas.progress import log


@dataclass(frozen=True)
class Corpus:
    label: str  # names it in messages
    raw_pairs: Callable[[], Iterable[Pair]]  # as stored, empty sides included; can be read many times
    identity: Callable[[], object]  # plain data that changes whenever the pairs would

    def pairs(self) -> Iterator[Pair]:
        """Tidied pairs. One with an empty side is dropped whole, and the count is reported."""
        kept = dropped = 0
        for raw_source, raw_target in self.raw_pairs():
            source, target = tidy(raw_source), tidy(raw_target)
            if source and target:
                kept += 1
                yield source, target
            else:
                dropped += 1
        if not kept:
            raise DataError(f"{self.label} holds no pair with text on both sides. Check the files and languages.")
        if dropped:
            log.warning("%s: left out %d of %d pairs that have an empty side.", self.label, dropped, kept + dropped)

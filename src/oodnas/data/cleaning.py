"""Which training pairs to keep. Text streams past once; the decisions are then made on arrays of hashes."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from hashlib import blake2b
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from oodnas.data.corpus import Corpus
from oodnas.data.parallel import chunked, parallel_map
from oodnas.data.text import Pair, tidy
from oodnas.progress import progress_bar
from oodnas.settings import CleanSettings

Hashes = NDArray[np.uint64]
Mask = NDArray[np.bool_]

RULES = ("empty", "length", "ratio", "duplicates", "copies", "overlap")

_RATIO_SLACK = 10  # characters added to each side, so that "OK" beside "In Ordnung" is no mismatch
_MAX_TOKEN_CHARACTERS = 16  # SentencePiece's longest piece
_FACTS = np.dtype([("source", "u8"), ("pair", "u8"), ("log_ratio", "f2"), ("fault", "u1")])
_FINE, _EMPTY, _LONG, _COPY = range(4)


def text_hash(text: str) -> int:
    """Equal for texts that differ only in spacing."""
    return int.from_bytes(blake2b(" ".join(text.split()).encode(), digest_size=8).digest(), "little")


def source_hashes(pairs: Iterable[Pair]) -> Hashes:
    return np.fromiter((text_hash(source) for source, _ in pairs), np.uint64)


def _examine(pairs: list[Pair], max_tokens: int) -> tuple[bytes, NDArray[Any]]:
    lines, facts = [], []
    for raw_source, raw_target in pairs:
        source, target = tidy(raw_source), tidy(raw_target)
        of_source, of_target = text_hash(source), text_hash(target)
        if not source or not target:
            fault = _EMPTY
        elif _too_long(source, max_tokens) or _too_long(target, max_tokens):
            fault = _LONG
        else:
            fault = _COPY if of_source == of_target else _FINE
        log_ratio = math.log((len(source) + _RATIO_SLACK) / (len(target) + _RATIO_SLACK))
        facts.append((of_source, (3 * of_source + of_target) % 2**64, log_ratio, fault))
        lines.append(f"{source}\t{target}\n")
    return "".join(lines).encode(), np.array(facts, _FACTS)


def _too_long(text: str, max_tokens: int) -> bool:
    """Whether no vocabulary could fit `text` in `max_tokens`. The exact count follows tokenising."""
    return len(text) >= max_tokens and (
        len(text) > _MAX_TOKEN_CHARACTERS * max_tokens or len(text.split()) >= max_tokens
    )


class Survey:
    """A corpus reduced to 19 bytes a pair, with a mask of the pairs still kept and a count of the others."""

    def __init__(self, corpora: Sequence[Corpus], max_tokens: int, spool: IO[bytes] | None = None) -> None:
        """`spool` receives every tidied pair as a line, for `read_spool`."""
        facts = bytearray()
        self.sizes = [0] * len(corpora)

        def chunks() -> Iterator[list[Pair]]:
            for index, corpus in enumerate(corpora):
                for chunk in chunked(corpus.raw_pairs()):
                    self.sizes[index] += len(chunk)
                    yield chunk

        with progress_bar("Reading", " pairs") as bar:
            for lines, chunk_facts in parallel_map(partial(_examine, max_tokens=max_tokens), chunks()):
                if spool:
                    spool.write(lines)
                facts += chunk_facts.tobytes()
                bar.update(len(chunk_facts))
        self.facts = np.frombuffer(facts, _FACTS)
        self.kept: Mask = np.ones(len(self.facts), bool)
        self.dropped = Counter(dict.fromkeys(RULES, 0))

    def __len__(self) -> int:
        return int(self.kept.sum())

    def drop(self, rule: str, mask: Mask) -> None:
        """A pair is counted under the first rule that drops it."""
        self.dropped[rule] += int((self.kept & mask).sum())
        self.kept &= ~mask

    def clean(self, rules: CleanSettings) -> None:
        self.drop("empty", self.facts["fault"] == _EMPTY)
        self.drop("length", self.facts["fault"] == _LONG)
        if rules.copies:
            self.drop("copies", self.facts["fault"] == _COPY)
        if rules.max_ratio and len(self):
            # Scripts differ in how many characters they need, so the ratio is judged against the usual one.
            log_ratios = self.facts["log_ratio"].astype(np.float32)
            self.drop("ratio", abs(log_ratios - np.median(log_ratios[self.kept])) > math.log(rules.max_ratio))
        if rules.duplicates:
            self.drop("duplicates", ~first_occurrences(self.facts["pair"]))

    def sources_among(self, hashes: Hashes) -> Mask:
        """The pairs whose source is one of `hashes`."""
        if not len(hashes):
            return np.zeros_like(self.kept)
        known, sources = np.unique(hashes), self.facts["source"]
        return np.asarray(known[np.searchsorted(known[:-1], sources)] == sources)

    def count_shared(self, hashes: Hashes) -> int:
        """How many of `hashes` are the source of a pair still kept."""
        return int(np.isin(hashes, self.facts["source"][self.kept & self.sources_among(hashes)]).sum())


def first_occurrences(hashes: Hashes) -> Mask:
    order = np.argsort(hashes, kind="stable")
    ordered = hashes[order]
    first = np.ones(len(hashes), bool)
    first[order[1:]] = ordered[1:] != ordered[:-1]
    return first


def read_spool(spool: IO[bytes], wanted: Mask) -> Iterator[Pair]:
    spool.seek(0)
    for line, keep in zip(spool, wanted, strict=True):
        if keep:
            source, _, target = line[:-1].decode().partition("\t")
            yield source, target

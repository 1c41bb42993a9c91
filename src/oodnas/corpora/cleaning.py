"""Choosing which training pairs to keep. The text is read once, and the rules then work on arrays of hashes."""

import math
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from hashlib import blake2b
from itertools import chain, compress
from typing import IO, Any

import numpy as np
import regex
from numpy.typing import NDArray

from oodnas.config.settings import CleanSettings
from oodnas.corpora.corpus import Corpus
from oodnas.corpora.parallel import chunked, parallel_map
from oodnas.corpora.text import Pair, tidy
from oodnas.errors import DataError
from oodnas.progress import progress_bar

Hashes = NDArray[np.uint64]
Mask = NDArray[np.bool_]

RULES = ("empty", "length", "ratio", "duplicates", "copies", "overlap")

_RATIO_SLACK = 10  # characters added to each side, so that "OK" beside "In Ordnung" is no mismatch
_MAX_TOKEN_CHARACTERS = 16  # SentencePiece's longest piece
_FACTS = np.dtype([("source", "u8"), ("folded", "u8"), ("pair", "u8"), ("log_ratio", "f2"), ("fault", "u1")])
_MARKS = regex.compile(r"[\p{P}\p{Sk}\p{Cf}\s]+")
_ASCII_MARKS = bytes(code for code in range(128) if _MARKS.match(chr(code)))
_FINE, _EMPTY, _LONG, _COPY = range(4)


class Survey:
    """A corpus reduced to 27 bytes per pair, with a mask of the pairs still kept and counts of those dropped."""

    def __init__(self, corpora: Sequence[Corpus], max_tokens: int, spool: IO[bytes] | None = None) -> None:
        """`spool` receives every tidied pair as a line, so that `pairs` can read them again."""
        self.corpora, self.sizes, self._spool = corpora, [0] * len(corpora), spool
        facts = bytearray()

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

    def __str__(self) -> str:
        return ", ".join(corpus.label for corpus in self.corpora)

    def drop(self, rule: str, mask: Mask) -> None:
        """Drop the pairs in `mask`. A pair is counted under the first rule that drops it."""
        self.dropped[rule] += int((self.kept & mask).sum())
        self.kept &= ~mask

    def leading(self, count: int | None) -> Mask:
        """Return a mask of the kept pairs of the first `count` corpora, or of all."""
        kept = self.kept.copy()
        kept[sum(self.sizes[:count]) :] = False
        return kept

    def clean(self, rules: CleanSettings, to_split: int | None = None) -> None:
        """The first `to_split` corpora are cleaned as if they were alone, so that others do not change their splits."""
        self.drop("empty", self.facts["fault"] == _EMPTY)
        self.drop("length", self.facts["fault"] == _LONG)
        if rules.copies:
            self.drop("copies", self.facts["fault"] == _COPY)
        if rules.max_ratio and len(self):
            # Scripts differ in how many characters they need, so the ratio is judged against the usual one.
            log_ratios = self.facts["log_ratio"].astype(np.float32)
            deviations = log_ratios - np.median(log_ratios[self.kept])
            if (first := self.leading(to_split)).any():
                deviations[first] = log_ratios[first] - np.median(log_ratios[first])
            self.drop("ratio", abs(deviations) > math.log(rules.max_ratio))
        if rules.duplicates:
            self.drop("duplicates", ~first_occurrences(self.facts["pair"]))

    def sources(self, folded: bool = True) -> Hashes:
        return self.facts["folded" if folded else "source"]

    def sources_among(self, hashes: Hashes, folded: bool = True) -> Mask:
        """Return a mask of the pairs whose source is one of `hashes`."""
        return is_among(self.sources(folded), np.unique(hashes))

    def count_shared(self, hashes: Hashes) -> int:
        """Return how many of these folded hashes match the source of a pair that is still kept."""
        return int(np.isin(hashes, self.sources()[self.kept & self.sources_among(hashes)]).sum())

    def subset(self, count: int, seed: int) -> Mask:
        """Choose `count` pairs: the best-scored if every corpus has scores, and otherwise a seeded random sample."""
        readers = [corpus.scores for corpus in self.corpora if corpus.scores]
        if len(readers) < len(self.corpora):
            return lowest(np.random.default_rng(seed).random(len(self.kept), np.float32), self.kept, count)
        scores = np.fromiter(chain.from_iterable(read() for read in readers), np.float32)
        if len(scores) != len(self.kept):
            raise DataError(f"{self} has {len(self.kept)} pairs but {len(scores)} scores. Get a fresh copy.")
        return lowest(np.nan_to_num(-scores, nan=np.inf), self.kept, count)

    def pairs(self, mask: Mask) -> Iterator[Pair]:
        assert self._spool
        self._spool.seek(0)
        for line in compress(self._spool, mask):
            source, _, target = line[:-1].decode().partition("\t")
            yield source, target


def text_hash(text: str) -> int:
    """Return a hash that ignores differences in spacing."""
    return int.from_bytes(blake2b(" ".join(text.split()).encode(), digest_size=8).digest(), "little")


def folded_hash(text: str) -> int:
    """Return a hash that ignores case, punctuation, spacing and Unicode form, so that near copies match."""
    if text.isascii():  # same result, several times faster
        folded = text.lower().encode().translate(None, _ASCII_MARKS).decode()
    else:
        folded = _MARKS.sub(
            "", unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", _MARKS.sub("", text)).casefold())
        )
    return text_hash(folded or text)


def hashes_of(texts: Iterable[str], folded: bool = True) -> Hashes:
    return np.fromiter(map(folded_hash if folded else text_hash, texts), np.uint64)


def is_among(hashes: Hashes, known: Hashes) -> Mask:
    """Return a mask of the `hashes` that occur in `known`, which must be sorted."""
    if not len(known):
        return np.zeros(len(hashes), bool)
    return np.asarray(known[np.searchsorted(known[:-1], hashes)] == hashes)


def first_occurrences(hashes: Hashes) -> Mask:
    order = np.argsort(hashes, kind="stable")
    ordered = hashes[order]
    first = np.ones(len(hashes), bool)
    first[order[1:]] = ordered[1:] != ordered[:-1]
    return first


def lowest(keys: NDArray[Any], among: Mask, count: int) -> Mask:
    """Return a mask of the `count` pairs of `among` with the lowest keys. Ties go to the earlier pair."""
    if among.sum() <= count:
        return among.copy()
    values = keys[among]
    values.partition(count - 1)
    chosen: Mask = among & (keys < values[count - 1])
    chosen[np.flatnonzero(among & (keys == values[count - 1]))[: count - chosen.sum()]] = True
    return chosen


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
        facts.append((of_source, folded_hash(source), (3 * of_source + of_target) % 2**64, log_ratio, fault))
        lines.append(f"{source}\t{target}\n")
    return "".join(lines).encode(), np.array(facts, _FACTS)


def _too_long(text: str, max_tokens: int) -> bool:
    """Whether `text` exceeds `max_tokens` under any vocabulary. The exact length is checked after tokenising."""
    return len(text) >= max_tokens and (
        len(text) > _MAX_TOKEN_CHARACTERS * max_tokens or len(text.split()) >= max_tokens
    )

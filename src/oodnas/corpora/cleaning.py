"""Choosing which training pairs to keep. The text is read once, and the rules then work on arrays of hashes."""

import math
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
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
from oodnas.corpora.text import Pair, excerpt, tidy
from oodnas.errors import DataError
from oodnas.progress import progress_bar

Hashes = NDArray[np.uint64]
Mask = NDArray[np.bool_]

RULES = ("empty", "length", "ratio", "duplicates", "copies", "overlap")
REASONS = {  # of the rules whose names do not explain them
    "repeats": "many other pairs have the same source or target, and the best of them was kept",
    "language": "a side is in another language than most",
    "unaligned": "their words match too little to be translations",
    "ratio": "one side is too short for the other",
    "references": "the target is also a validation or test reference",
}
MOST_REPEATS = 8  # different pairs that share one side

_RATIO_SLACK = 10  # characters added to each side, so that "OK" beside "In Ordnung" is no mismatch
_MAX_TOKEN_CHARACTERS = 16  # SentencePiece's longest piece
_HASHES = [(name, "u8") for name in ("source", "folded", "target", "pair")]  # the second and third are folded
# `size` is in bytes. `stops` is 1 if only the source ends in punctuation, and -1 if only the target does.
_FACTS = np.dtype([*_HASHES, ("log_ratio", "f2"), ("size", "u4"), ("stops", "i1"), ("fault", "u1")])
_EXAMPLES = 2  # of each rule
_MARKS = regex.compile(r"[\p{P}\p{Sk}\p{Cf}\s]+")
_ASCII_MARKS = bytes(code for code in range(128) if _MARKS.match(chr(code)))
_FINE, _EMPTY, _LONG, _COPY = range(4)


class Survey:
    """A corpus reduced to 40 bytes per pair, with a mask of the pairs still kept and counts of those dropped."""

    def __init__(self, corpora: Sequence[Corpus], max_tokens: int, spool: IO[bytes] | None = None) -> None:
        """`spool` receives every tidied pair as a line, so that `pairs` can read them again."""
        self.corpora, self.sizes, self._spool = corpora, [0] * len(corpora), spool
        self.max_tokens = max_tokens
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
        self._reasons = np.zeros(len(self.facts), np.uint8)  # each pair's rule, by its place in `dropped`, from 1

    def __len__(self) -> int:
        return int(self.kept.sum())

    def __str__(self) -> str:
        return ", ".join(corpus.label for corpus in self.corpora)

    def drop(self, rule: str, mask: Mask) -> None:
        """Drop the pairs in `mask`. A pair is counted under the first rule that drops it."""
        if (lost := self.kept & mask).any():
            self.dropped[rule] += int(lost.sum())
            self._reasons[lost] = list(self.dropped).index(rule) + 1
            self.kept &= ~mask

    def lost_to(self, rule: str) -> Mask:
        return np.asarray(self._reasons == (list(self.dropped).index(rule) + 1 if rule in self.dropped else -1))

    def examples(self) -> dict[str, list[Pair]]:
        """Return a few of the pairs that each rule of `REASONS` has dropped."""
        chosen, rules = np.zeros_like(self.kept), list(self.dropped)
        for rule in REASONS:
            chosen |= lowest(self.facts["pair"], self.lost_to(rule), _EXAMPLES)
        found: dict[str, list[Pair]] = {}
        for reason, (source, target) in zip(self._reasons[chosen], self.pairs(chosen), strict=True):
            found.setdefault(rules[reason - 1], []).append((excerpt(source, 90), excerpt(target, 90)))
        return found

    def repeated_sides(self) -> list[Mask]:
        """Return masks of the kept pairs whose source, and whose target, many different pairs share."""
        distinct = self.facts[self.kept & first_occurrences(self.facts["pair"])]
        counted = {side: np.unique(distinct[side], return_counts=True) for side in ("folded", "target")}
        return [self.kept & is_among(self.facts[side], own[n > MOST_REPEATS]) for side, (own, n) in counted.items()]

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

    def targets_among(self, hashes: Hashes) -> Mask:
        return is_among(self.facts["target"], np.unique(hashes))

    def count_shared(self, sources: Hashes, targets: Hashes) -> int:
        """Return how many pairs, given as folded hashes, share a side with a pair that is still kept."""
        ours = self.facts[self.kept & (self.sources_among(sources) | self.targets_among(targets))]
        return int((np.isin(sources, ours["folded"]) | np.isin(targets, ours["target"])).sum())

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


def describe_dropped(dropped: Mapping[str, int], examples: Mapping[str, Sequence[Pair]]) -> Iterator[str]:
    """Yield lines that explain the rules of `REASONS`, with examples."""
    for rule, pairs in examples.items():
        yield f"Dropped for {rule} ({dropped[rule]:,}): {REASONS[rule]}."
        yield from (f"  {source}  |  {target}" for source, target in pairs)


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


def ranks_within(groups: NDArray[Any], keys: NDArray[Any]) -> NDArray[np.int64]:
    """Return each item's place in its group, from 0 for the lowest key. Ties go to the earlier item."""
    order = np.lexsort((keys, groups))
    ranks = np.empty_like(order)
    ranks[order] = np.arange(len(order)) - groups[order].searchsorted(groups[order])
    return ranks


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
        hashes = of_source, folded_hash(source), folded_hash(target), (3 * of_source + of_target) % 2**64
        lines.append(line := f"{source}\t{target}\n".encode())
        facts.append((*hashes, log_ratio, len(line) - 2, _has_stop(source) - _has_stop(target), fault))
    return b"".join(lines), np.array(facts, _FACTS)


def _has_stop(text: str) -> bool:
    return bool(text) and text[-1] != "," and unicodedata.category(text[-1])[0] == "P"


def _too_long(text: str, max_tokens: int) -> bool:
    """Whether `text` exceeds `max_tokens` under any vocabulary. The exact length is checked after tokenising."""
    return len(text) >= max_tokens and (
        len(text) > _MAX_TOKEN_CHARACTERS * max_tokens or len(text.split()) >= max_tokens
    )

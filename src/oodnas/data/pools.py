"""Rewriting a pool of pairs, and cutting it into batches of similar length."""

from collections.abc import Callable, Iterable
from concurrent.futures import Future
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import islice

import numpy as np

from oodnas.corpora.parallel import call_adopted, workers_for
from oodnas.data.token_store import Indices, TokenPairs

Rewrite = Callable[[TokenPairs, np.random.Generator], TokenPairs]  # returns a new pair in place of each one
Pool = tuple[TokenPairs, list[Indices]]  # pairs, and the rows of each of their batches
Seed = tuple[int, ...]


def bucket_lengths(lengths: Indices) -> Indices:
    """Round up to one of four lengths in each doubling: 8, 10, 12, 14, 16, 20, 24 and so on."""
    steps = 2 ** np.maximum(np.log2(lengths).astype(np.int64) - 2, 1)
    return np.asarray(-(-lengths // steps) * steps)


def group_by_length(pairs: TokenPairs, rows: Indices, batch_tokens: int, bucketed: bool = False) -> list[Indices]:
    """Cut `rows` into groups whose longer side, padded, has at most `batch_tokens` tokens or one sentence."""
    source, target = pairs.source.lengths(rows), pairs.target.lengths(rows)
    if bucketed:
        source, target = bucket_lengths(source), bucket_lengths(target)
    # Source lengths run up and down in turn, so a batch that spans two target lengths still pads little.
    turns = np.unique(target, return_inverse=True)[1] if bucketed else target
    order = np.lexsort((np.where(turns % 2, source, -source), target))
    rows, lengths = rows[order], np.maximum(source, target)[order]
    groups, start = [], 0
    while start < len(rows):
        longest = np.maximum.accumulate(lengths[start : start + batch_tokens // lengths[start] + 1])
        size = max(1, int(np.count_nonzero(longest * np.arange(1, len(longest) + 1) <= batch_tokens)))
        groups.append(rows[start : start + size])
        start += size
    return groups


@dataclass(frozen=True)
class Cutter:
    """Makes a pool's batches, shuffled. Pairs are rewritten before batching, so that batches stay within size."""

    batch_tokens: int
    bucketed: bool
    rewrite: Rewrite | None

    def cut(self, pairs: TokenPairs, rows: Indices, seed: Seed) -> Pool:
        rng = np.random.default_rng(seed)
        if self.rewrite:
            pairs, rows = pairs.take(rows), np.arange(len(rows))
            pairs = replace(self.rewrite(pairs, rng), offering=pairs.offering)
        groups = group_by_length(pairs, rows, self.batch_tokens, self.bucketed)
        return pairs, [groups[place] for place in rng.permutation(len(groups))]


@lru_cache(maxsize=2)  # halving's candidates and the final training all start with the same pools
def cut_once(cutter: Cutter, pairs: TokenPairs, rows: bytes, seed: Seed) -> Pool:
    return cutter.cut(pairs, np.frombuffer(rows, np.int64), seed)


class Workers:
    """Processes that each cut one of the coming pools. Threads would hold the GIL, and stall the GPU."""

    def __init__(self, cutter: Cutter, count: int) -> None:
        self.count = count
        self.executor = workers_for(cutter.cut, count)
        self._coming: dict[Seed, Future[Pool]] = {}

    def cut(self, pairs: TokenPairs, pools: Iterable[tuple[Indices, Seed]]) -> Pool:
        """Return the first of `pools`, and leave every worker busy with a later one."""
        coming, text = list(islice(pools, self.count + 1)), replace(pairs, offering=None)
        self._coming = {
            seed: self._coming.get(seed)
            or self.executor.submit(call_adopted, text.take(rows), np.arange(len(rows)), seed)
            for rows, seed in coming
        }
        rewritten, groups = next(iter(self._coming.values())).result()
        return replace(rewritten, offering=pairs.offering and pairs.offering.take(coming[0][0])), groups

"""Rewriting a pool of pairs, and cutting it into batches of similar length."""

from collections.abc import Callable, Iterator
from functools import lru_cache

import numpy as np

from oodnas.data.parallel import worker_processes
from oodnas.data.token_store import Indices, TokenPairs

Rewrite = Callable[[TokenPairs, np.random.Generator], TokenPairs]  # returns a new pair in place of each one
Pool = tuple[TokenPairs, list[Indices]]  # pairs, and the rows of each of their batches
Seed = tuple[int, ...]

_CHUNK = 2048  # pairs
_adopted: list[Rewrite] = []  # in a worker process; it is sent once, because its lexicon is large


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


class Rewriter:
    """Rewrites pools in chunks. Each chunk has its own seed, so any number of `workers` gives the same pairs.

    Workers are processes, since threads would hold the GIL and stall the GPU. They can work on the next pool meanwhile.
    """

    def __init__(self, pairs: TokenPairs, rewrite: Rewrite, workers: int) -> None:
        self.pairs = pairs
        self.rewrite = rewrite
        self.workers = worker_processes(workers, _adopt, rewrite) if workers else None
        self._coming: dict[Seed, Iterator[TokenPairs]] = {}

    def prepare(self, rows: Indices, seed: Seed) -> None:
        """Have the workers start on the pool that will be needed next."""
        assert self.workers
        self._coming = {seed: self.workers.map(_rewrite_as_adopted, _chunks(self.pairs, rows, seed))}

    def rewritten(self, rows: Indices, seed: Seed) -> TokenPairs:
        if not self.workers:
            return _rewritten(self.pairs, self.rewrite, rows.astype(np.int64).tobytes(), seed)
        if seed not in self._coming:
            self.prepare(rows, seed)
        return TokenPairs.joined(list(self._coming.pop(seed)))


def _chunks(pairs: TokenPairs, rows: Indices, seed: Seed) -> Iterator[tuple[TokenPairs, np.random.Generator]]:
    for start in range(0, len(rows), _CHUNK):
        yield pairs.take(rows[start : start + _CHUNK]), np.random.default_rng([*seed, start + 1])


@lru_cache(maxsize=2)  # halving's candidates and the final training all start with the same pools
def _rewritten(pairs: TokenPairs, rewrite: Rewrite, rows: bytes, seed: Seed) -> TokenPairs:
    return TokenPairs.joined([rewrite(*chunk) for chunk in _chunks(pairs, np.frombuffer(rows, np.int64), seed)])


def _adopt(rewrite: Rewrite) -> None:
    _adopted[:] = [rewrite]


def _rewrite_as_adopted(chunk: tuple[TokenPairs, np.random.Generator]) -> TokenPairs:
    return _adopted[0](*chunk)

"""Cutting a pool of pairs into batches of similar length."""

from collections.abc import Callable

import numpy as np

from oodnas.data.token_store import Indices, TokenPairs

Rewrite = Callable[[TokenPairs, np.random.Generator], TokenPairs]  # returns a new pair in place of each one
Pool = tuple[TokenPairs, list[Indices]]  # pairs, and the rows of each of their batches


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


def cut_pool(
    pairs: TokenPairs, rows: Indices, seed: list[int], batch_tokens: int, bucketed: bool, rewrite: Rewrite | None
) -> Pool:
    """Return the batches of `rows`, shuffled. Pairs are rewritten before batching, so batches stay within size."""
    rng = np.random.default_rng(seed)
    if rewrite:
        pairs, rows = rewrite(pairs.take(rows), rng), np.arange(len(rows))
    groups = group_by_length(pairs, rows, batch_tokens, bucketed)
    return pairs, [groups[place] for place in rng.permutation(len(groups))]

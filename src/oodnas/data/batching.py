"""Batches of similar length, sized by token count."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from oodnas import distributed
from oodnas.data.token_store import Indices, TokenPairs
from oodnas.tokens import PAD

_POOL = 2**17  # sentences sorted together

Rewrite = Callable[[Indices, np.random.Generator], TokenPairs]  # gives a new pair in place of each of these rows


class Batch(NamedTuple):
    """One step's sentences. They may pass through the model in micro-batches, in turn or on several devices."""

    source: Tensor  # [sentences, length], on the model's device
    target: Tensor
    rows: Tensor  # [sentences], on the CPU: each pair's place in its corpus, or in its pool if that was rewritten
    weights: tuple[float, ...] = (1.0,)  # each micro-batch's fraction of the target tokens
    micro_batch: int | None = None  # the one being computed

    @property
    def source_mask(self) -> Tensor:
        """[sentences, length]; false at padding."""
        return self.source != PAD

    def micro_batch_rows(self, tensor: Tensor) -> Tensor:
        """Return the rows of `tensor` that belong to the current micro-batch."""
        return tensor if self.micro_batch is None else tensor[self.micro_batch :: len(self.weights)]

    def to(self, device: torch.device) -> Batch:
        source, target = (side.to(device, non_blocking=True) for side in (self.source, self.target))
        return self._replace(source=source, target=target)


def make_batch(pairs: TokenPairs, rows: Indices, pass_tokens: int | None = None) -> Batch:
    """Build a batch on the CPU. Each process gets as many micro-batches as keep each near `pass_tokens`."""
    source, target = (torch.from_numpy(side.padded(rows)) for side in (pairs.source, pairs.target))
    passes = (
        math.ceil(max(source.numel(), target.numel()) / distributed.world_size() / pass_tokens) if pass_tokens else 1
    )
    count, lengths = min(passes * distributed.world_size(), len(rows)), pairs.target.lengths(rows)
    weights = tuple(float(lengths[index::count].sum() / lengths.sum()) for index in range(count))
    return Batch(source, target, torch.from_numpy(rows.astype(np.int64)), weights)


def group_by_length(pairs: TokenPairs, rows: Indices, batch_tokens: int) -> list[Indices]:
    """Cut `rows` into groups whose longer side, padded, has at most `batch_tokens` tokens or one sentence."""
    source, target = pairs.source.lengths(rows), pairs.target.lengths(rows)
    # Source lengths run up and down in turn, so a batch that spans two target lengths still pads little.
    order = np.lexsort((np.where(target % 2, source, -source), target))
    rows, lengths = rows[order], np.maximum(source, target)[order]
    groups, start = [], 0
    while start < len(rows):
        longest = np.maximum.accumulate(lengths[start : start + batch_tokens // lengths[start] + 1])
        size = max(1, int(np.count_nonzero(longest * np.arange(1, len(longest) + 1) <= batch_tokens)))
        groups.append(rows[start : start + size])
        start += size
    return groups


def single_pass(pairs: TokenPairs, batch_tokens: int, device: torch.device) -> Iterator[Batch]:
    for rows in group_by_length(pairs, np.arange(len(pairs)), batch_tokens):
        yield make_batch(pairs, rows).to(device)


class Position(NamedTuple):
    epoch: int = 0
    pool: int = 0
    batch: int = 0


class BatchStream:
    """Endless shuffled batches. The order follows from the seed, so three counters are the whole position.

    `rows` restricts the stream to those pairs. `rewrite` changes each pool of them before it is cut into batches, so
    those keep their size. For a GPU, a thread makes the next batch in pinned memory meanwhile.
    """

    def __init__(
        self,
        pairs: TokenPairs,
        batch_tokens: int,
        seed: tuple[int, ...],
        device: torch.device,
        rows: Indices | None = None,
        pass_tokens: int | None = None,
        rewrite: Rewrite | None = None,
    ) -> None:
        self.pairs = pairs
        self.rows = rows
        self.batch_tokens = batch_tokens
        self.pass_tokens = pass_tokens
        self.rewrite = rewrite
        self.seed = seed
        self.device = device
        self.prefetcher = ThreadPoolExecutor(1) if device.type == "cuda" else None
        self._position = Position()
        self._coming: Future[tuple[Batch, Position]] | None = None
        self._orders: dict[int, Indices] = {}  # only the present epoch's
        self._pools: dict[tuple[int, int], tuple[TokenPairs, list[Indices]]] = {}  # and the present pool

    def __iter__(self) -> Iterator[Batch]:
        return self

    def __next__(self) -> Batch:
        batch, self._position = self._coming.result() if self._coming else self._make(self._position)
        if self.prefetcher:
            self._coming = self.prefetcher.submit(self._make, self._position)
        return batch.to(self.device)

    def _make(self, position: Position) -> tuple[Batch, Position]:
        """The batch at `position`, and the position after it."""
        epoch, pool, index = position
        if epoch not in self._orders:
            rng = np.random.default_rng([*self.seed, epoch])
            self._orders = {epoch: rng.permutation(len(self.pairs) if self.rows is None else self.rows)}
        order = self._orders[epoch]
        if (epoch, pool) not in self._pools:
            rows = order[pool * _POOL : (pool + 1) * _POOL]
            self._pools = {(epoch, pool): self._cut(rows, [*self.seed, epoch, pool + 1])}
        pairs, groups = self._pools[epoch, pool]
        batch = make_batch(pairs, groups[index], self.pass_tokens)
        if self.device.type == "cuda":
            with torch.cuda.device(self.device):
                batch = batch._replace(source=batch.source.pin_memory(), target=batch.target.pin_memory())
        if index + 1 < len(groups):
            return batch, Position(epoch, pool, index + 1)
        return batch, Position(epoch, pool + 1) if (pool + 1) * _POOL < len(order) else Position(epoch + 1)

    def _cut(self, rows: Indices, seed: list[int]) -> tuple[TokenPairs, list[Indices]]:
        """A pool's batches in shuffled order, and the pairs that their rows refer to."""
        pairs, rng = self.pairs, np.random.default_rng(seed)
        if self.rewrite:
            pairs, rows = self.rewrite(rows, rng), np.arange(len(rows))
        groups = group_by_length(pairs, rows, self.batch_tokens)
        return pairs, [groups[place] for place in rng.permutation(len(groups))]

    def state_dict(self) -> dict[str, int]:
        return self._position._asdict()

    def load_state_dict(self, state: dict[str, int]) -> None:
        if self._coming:
            self._coming.result()
        self._position, self._coming = Position(**state), None

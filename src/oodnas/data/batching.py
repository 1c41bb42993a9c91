"""Batches of similar length, sized by token count."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, NamedTuple

import loky
import numpy as np
import torch
from torch import Tensor

from oodnas.data.pools import Cutter, Pool, Rewrite, Seed, Workers, bucket_lengths, cut_once, group_by_length
from oodnas.data.token_store import Indices, TokenPairs, padded_offers
from oodnas.model import distributed
from oodnas.model.tokens import PAD

_MOST_WORKERS = 8
_OFFER_BUCKET = 16  # pieces


class Batch(NamedTuple):
    """One step's sentences. They may pass through the model in micro-batches, in turn or on several devices."""

    source: Tensor  # [sentences, length], on the model's device
    target: Tensor
    rows: Tensor  # [sentences], on the CPU: each pair's place in its corpus, or in its pool if that was rewritten
    weights: tuple[float, ...] = (1.0,)  # each micro-batch's fraction of the target tokens
    micro_batch: int | None = None  # the index of the micro-batch being computed
    offers: Tensor | None = None  # [sentences, pieces, fields], for a model that uses the lexicon

    @property
    def source_mask(self) -> Tensor:
        """[sentences, length]; false at padding."""
        return self.source != PAD

    def micro_batch_rows(self, tensor: Tensor) -> Tensor:
        """Return the rows of `tensor` that belong to the current micro-batch."""
        return tensor if self.micro_batch is None else tensor[self.micro_batch :: len(self.weights)]

    def arguments(self, smoothing: float, mixture: Any, shift: Tensor | None) -> tuple[Any, ...]:
        """Return what a model is called with, for the current micro-batch."""
        source, target, shift, offers = (
            None if tensor is None else self.micro_batch_rows(tensor)
            for tensor in (self.source, self.target, shift, self.offers)
        )
        return source, target, smoothing, mixture, shift, offers

    def changed(self, change: Callable[[Tensor], Tensor]) -> Batch:
        offers = None if self.offers is None else change(self.offers)
        return self._replace(source=change(self.source), target=change(self.target), offers=offers)

    def to(self, device: torch.device) -> Batch:
        return self.changed(lambda tensor: tensor.to(device, non_blocking=True))


class Position(NamedTuple):
    epoch: int = 0
    pool: int = 0
    batch: int = 0


class BatchStream:
    """Endless shuffled batches. The seed fixes the order, so a `Position` is all the state that resuming needs.

    `rows` restricts the stream to those pairs, and `rewrite` changes them afresh in every epoch. `bucketed` pads to a
    few lengths. Pairs are rewritten and sorted in pools of `pool_size`, and `workers` processes prepare the next ones.
    For a GPU, a thread pins the next batch's memory.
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
        bucketed: bool = False,
        workers: int | None = None,
        pool_size: int = 2**17,
    ) -> None:
        self.pairs = pairs
        self.rows = rows
        self.batch_tokens = batch_tokens
        self.pass_tokens = pass_tokens
        self.pool_size = pool_size
        self.seed = seed
        self.device = device
        self.prefetcher = ThreadPoolExecutor(1) if device.type == "cuda" else None
        if workers is None:  # on a CPU, training takes every core
            spare = max(loky.cpu_count() // distributed.world_size() - 1, 1)
            workers = min(spare, _MOST_WORKERS) if device.type == "cuda" else 0
        self.cutter = Cutter(batch_tokens, bucketed, rewrite)
        self.workers = Workers(self.cutter, workers) if rewrite and workers else None
        self._position = Position()
        self._coming: Future[tuple[Batch, Position]] | None = None
        self._orders: dict[int, Indices] = {}  # only the latest epoch's
        self._pools: dict[Position, Pool] = {}  # only the present pool, by its first position

    def __iter__(self) -> Iterator[Batch]:
        return self

    def __next__(self) -> Batch:
        batch, self._position = self._coming.result() if self._coming else self._make(self._position)
        if self.prefetcher:
            self._coming = self.prefetcher.submit(self._make, self._position)
        return batch.to(self.device)

    def _make(self, position: Position) -> tuple[Batch, Position]:
        """Return the batch at `position`, and the position after it."""
        start, following = position._replace(batch=0), self._next_pool(position)
        if start not in self._pools:
            self._pools = {start: self._cut(start)}
        pairs, groups = self._pools[start]
        if position.batch >= len(groups):  # it was stored by a release that rewrote the pool into more batches
            return self._make(following)
        batch = make_batch(pairs, groups[position.batch], self.pass_tokens, self.cutter.bucketed)
        if self.device.type == "cuda":
            with torch.cuda.device(self.device):
                batch = batch.changed(lambda tensor: tensor.pin_memory())
        return batch, position._replace(batch=position.batch + 1) if position.batch + 1 < len(groups) else following

    def _next_pool(self, position: Position) -> Position:
        has_more = (position.pool + 1) * self.pool_size < len(self.pairs if self.rows is None else self.rows)
        return Position(position.epoch, position.pool + 1) if has_more else Position(position.epoch + 1)

    def _cut(self, start: Position) -> Pool:
        if self.workers:
            return self.workers.cut(self.pairs, self._pools_from(start))
        rows, seed = next(self._pools_from(start))
        return cut_once(self.cutter, self.pairs, rows.astype(np.int64).tobytes(), seed)

    def _pools_from(self, start: Position) -> Iterator[tuple[Indices, Seed]]:
        """Yield each pool's rows and seed."""
        while True:
            epoch, pool, _ = start
            if epoch not in self._orders:
                rng = np.random.default_rng([*self.seed, epoch])
                self._orders = {epoch: rng.permutation(len(self.pairs) if self.rows is None else self.rows)}
            yield self._orders[epoch][pool * self.pool_size :][: self.pool_size], (*self.seed, epoch, pool + 1)
            start = self._next_pool(start)

    def state_dict(self) -> dict[str, int]:
        return self._position._asdict()

    def load_state_dict(self, state: dict[str, int]) -> None:
        if self._coming:
            self._coming.result()
        self._position, self._coming = Position(**state), None


def make_batch(pairs: TokenPairs, rows: Indices, pass_tokens: int | None = None, bucketed: bool = False) -> Batch:
    """Build a batch on the CPU, split into micro-batches of about `pass_tokens` tokens, equally many per process."""
    source, target = (
        torch.from_numpy(side.padded(rows, bucket_lengths(side.lengths(rows)).max() if bucketed else None))
        for side in (pairs.source, pairs.target)
    )
    passes = (
        math.ceil(max(source.numel(), target.numel()) / distributed.world_size() / pass_tokens) if pass_tokens else 1
    )
    count, lengths = min(passes * distributed.world_size(), len(rows)), pairs.target.lengths(rows)
    weights = tuple(float(lengths[index::count].sum() / lengths.sum()) for index in range(count))
    batch = Batch(source, target, torch.from_numpy(rows.astype(np.int64)), weights)
    if not pairs.offering:
        return batch
    offers = padded_offers(pairs.offering.offers(pairs.source, rows), _OFFER_BUCKET if bucketed else 1)
    return batch._replace(offers=torch.from_numpy(offers))


def single_pass(
    pairs: TokenPairs, batch_tokens: int, device: torch.device, pass_tokens: int | None = None
) -> Iterator[Batch]:
    for rows in group_by_length(pairs, np.arange(len(pairs)), batch_tokens):
        yield make_batch(pairs, rows, pass_tokens).to(device)

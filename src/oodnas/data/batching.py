"""Batches of similar length, sized by token count."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from oodnas.data.token_store import Indices, TokenPairs

_POOL = 2**17  # sentences sorted together


class Batch(NamedTuple):
    source: Tensor  # [sentences, length], on the model's device
    target: Tensor
    rows: Tensor  # [sentences], on the CPU: each pair's place in its corpus


def make_batch(pairs: TokenPairs, rows: Indices, device: torch.device) -> Batch:
    source, target = (torch.from_numpy(side.padded(rows)).to(device) for side in (pairs.source, pairs.target))
    return Batch(source, target, torch.from_numpy(rows.astype(np.int64)))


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
        yield make_batch(pairs, rows, device)


class BatchStream:
    """Endless shuffled batches. The order follows from the seed, so three counters are the whole position.

    `rows` restricts the stream to those pairs.
    """

    def __init__(
        self,
        pairs: TokenPairs,
        batch_tokens: int,
        seed: tuple[int, ...],
        device: torch.device,
        rows: Indices | None = None,
    ) -> None:
        self.pairs = pairs
        self.rows = rows
        self.batch_tokens = batch_tokens
        self.seed = seed
        self.device = device
        self._epoch = self._pool = self._batch = 0
        self._order: Indices | None = None
        self._groups: list[Indices] | None = None

    def __iter__(self) -> Iterator[Batch]:
        return self

    def __next__(self) -> Batch:
        if self._order is None:
            rng = np.random.default_rng([*self.seed, self._epoch])
            self._order = rng.permutation(len(self.pairs)) if self.rows is None else rng.permutation(self.rows)
        if self._groups is None:
            rows = self._order[self._pool * _POOL : (self._pool + 1) * _POOL]
            groups = group_by_length(self.pairs, rows, self.batch_tokens)
            shuffled = np.random.default_rng([*self.seed, self._epoch, self._pool + 1]).permutation(len(groups))
            self._groups = [groups[index] for index in shuffled]
        batch = make_batch(self.pairs, self._groups[self._batch], self.device)
        self._batch += 1
        if self._batch == len(self._groups):
            self._pool, self._batch, self._groups = self._pool + 1, 0, None
            if self._pool * _POOL >= len(self._order):
                self._epoch, self._pool, self._order = self._epoch + 1, 0, None
        return batch

    def state_dict(self) -> dict[str, int]:
        return {"epoch": self._epoch, "pool": self._pool, "batch": self._batch}

    def load_state_dict(self, state: dict[str, int]) -> None:
        self._epoch, self._pool, self._batch = state["epoch"], state["pool"], state["batch"]
        self._order = self._groups = None

"""Tokenised pairs as flat arrays, which are memory-mapped when they come from disk."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from itertools import chain, pairwise
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from oodnas.corpora.text import Pair
from oodnas.data.tokenizer import Tokenizer
from oodnas.model.tokens import PAD

Indices = NDArray[np.int64]
Offers = NDArray[np.int32]  # [pieces, fields], for one sentence
Offerer = Callable[[Sequence[int]], Offers]

_FILES = {"source.tokens": "i4", "source.offsets": "i8", "target.tokens": "i4", "target.offsets": "i8"}


@dataclass(frozen=True)
class Sentences:
    tokens: NDArray[np.int32]  # every sentence's ids, end to end
    offsets: Indices  # where each sentence starts, and then where the last one ends

    @classmethod
    def from_lists(cls, sentences: Sequence[Sequence[int]]) -> Sentences:
        offsets = np.cumsum([0, *map(len, sentences)], dtype=np.int64)
        return cls(np.fromiter(chain.from_iterable(sentences), np.int32), offsets)

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def lists(self, rows: Indices) -> list[list[int]]:
        taken = self.take(rows)
        tokens = taken.tokens.tolist()
        return [tokens[start:end] for start, end in pairwise(taken.offsets.tolist())]

    def lengths(self, rows: Indices) -> Indices:
        return self.offsets[rows + 1] - self.offsets[rows]

    def take(self, rows: Indices) -> Sentences:
        lengths = self.lengths(rows)
        offsets = np.concatenate([[0], np.cumsum(lengths)])
        places = np.arange(offsets[-1]) + np.repeat(self.offsets[rows] - offsets[:-1], lengths)
        return Sentences(np.asarray(self.tokens[places]), offsets)

    @classmethod
    def joined(cls, parts: Sequence[Sentences]) -> Sentences:
        offsets = np.cumsum(np.concatenate([[0], *(np.diff(part.offsets) for part in parts)]))
        return cls(np.concatenate([part.tokens for part in parts]), offsets)

    def padded(self, rows: Indices, length: int | None = None) -> Indices:
        """Return [rows, length]. By default the length is the longest sentence's."""
        lengths = self.lengths(rows)
        positions = np.arange(length or lengths.max())
        mask = positions < lengths[:, None]
        table = np.full(mask.shape, PAD, dtype=np.int64)
        table[mask] = self.tokens[(self.offsets[rows, None] + positions)[mask]]
        return table


def padded_offers(sentences: Sequence[Offers], multiple: int = 1) -> Indices:
    """Return [sentences, pieces, fields], with a number of pieces that is a multiple of `multiple`."""
    longest = max(sentences, key=len)
    table = np.zeros((len(sentences), -(-len(longest) // multiple) * multiple, longest.shape[1]), np.int64)
    for row, own in zip(table, sentences, strict=True):
        row[: len(own)] = own
    return table


@dataclass(frozen=True)
class Offering:
    """Which lexicon makes each pair's offers. They are made with each batch, being far larger than the text."""

    offerers: Sequence[Offerer]
    choices: Indices

    def take(self, rows: Indices) -> Offering:
        return replace(self, choices=self.choices[rows])

    def offers(self, source: Sentences, rows: Indices) -> list[Offers]:
        return [self.offerers[choice](ids) for choice, ids in zip(self.choices[rows], source.lists(rows), strict=True)]


@dataclass(frozen=True, eq=False)
class TokenPairs:
    source: Sentences
    target: Sentences
    offering: Offering | None = None  # for a model that uses the lexicon

    @classmethod
    def encode(cls, pairs: Sequence[Pair], tokenizer: Tokenizer, max_tokens: float = math.inf) -> TokenPairs:
        """Pairs with a side longer than `max_tokens` are left out."""
        sources, targets = (tokenizer.encode((pair[side] for pair in pairs), side) for side in (0, 1))
        kept = [pair for pair in zip(sources, targets, strict=True) if max(map(len, pair)) <= max_tokens]
        source, target = (Sentences.from_lists([pair[side] for pair in kept]) for side in (0, 1))
        return cls(source, target)

    @classmethod
    def open(cls, folder: Path) -> TokenPairs:
        arrays = [np.memmap(folder / name, dtype, "r") for name, dtype in _FILES.items()]
        return cls(Sentences(*arrays[:2]), Sentences(*arrays[2:]))

    @classmethod
    def joined(cls, parts: Sequence[TokenPairs]) -> TokenPairs:
        return cls(Sentences.joined([part.source for part in parts]), Sentences.joined([part.target for part in parts]))

    def __len__(self) -> int:
        return len(self.source)

    def decode(self, tokenizer: Tokenizer) -> list[Pair]:
        rows = np.arange(len(self))
        sources, targets = (tokenizer.decode_all(side.lists(rows)) for side in (self.source, self.target))
        return list(zip(sources, targets, strict=True))

    def sample(self, count: int) -> TokenPairs:
        """Return up to `count` pairs, the same ones every time."""
        return self.take(np.random.default_rng(0).choice(len(self), min(count, len(self)), replace=False))

    def take(self, rows: Indices) -> TokenPairs:
        return TokenPairs(self.source.take(rows), self.target.take(rows), self.offering and self.offering.take(rows))

    def offered_by(self, offerer: Offerer) -> TokenPairs:
        return replace(self, offering=Offering([offerer], np.zeros(len(self), np.int64)))


def write_token_pairs(folder: Path, chunks: Iterable[TokenPairs]) -> None:
    """Append the chunks to the files that `TokenPairs.open` maps."""
    with ExitStack() as stack:
        files = [stack.enter_context((folder / name).open("wb")) for name in _FILES]
        for offsets in files[1::2]:
            offsets.write(np.int64(0).tobytes())
        for chunk in chunks:
            for side, tokens, offsets in zip((chunk.source, chunk.target), files[::2], files[1::2], strict=True):
                offsets.write((side.offsets[1:] + tokens.tell() // side.tokens.itemsize).tobytes())
                tokens.write(side.tokens.tobytes())

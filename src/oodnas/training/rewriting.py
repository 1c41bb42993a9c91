"""Changing the text of training pairs, afresh in every epoch."""

import random
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from oodnas.data.pools import Rewrite
from oodnas.data.text import Pair
from oodnas.data.token_store import Indices, Sentences, TokenPairs
from oodnas.data.tokenizer import Tokenizer
from oodnas.training.lexicon import Lexicon

_LEXICON_SAMPLE = 50_000  # pairs


class TextRewrite:
    """A stream's `Rewrite`, which changes `share` of the pairs. A subclass says how."""

    def __init__(
        self, share: float, pairs: TokenPairs, tokenizer: Tokenizer, max_tokens: int, lexicon: Lexicon | None = None
    ) -> None:
        """Without a `lexicon`, one is learned from `pairs`."""
        self.share = share
        self.tokenizer = Tokenizer(tokenizer.model)  # without Moses, which the pairs have been through
        self.max_tokens = max_tokens
        sample = pairs.sample(_LEXICON_SAMPLE)
        self.lexicon: Lexicon = lexicon or Lexicon(self._texts(sample, np.arange(len(sample))))

    def change(self, pair: Pair, rng: random.Random) -> Pair:
        raise NotImplementedError

    def __call__(self, pairs: TokenPairs, generator: np.random.Generator) -> TokenPairs:
        rng, rows = random.Random(int(generator.integers(2**63))), np.arange(len(pairs))
        sources, targets = pairs.source.lists(rows), pairs.target.lists(rows)
        places = np.flatnonzero(generator.random(len(rows)) < self.share)
        changed = [self.change(pair, rng) for pair in self._texts(pairs, rows[places])]
        encoded = (self.tokenizer.encode(pair[side] for pair in changed) for side in (0, 1))
        for place, source, target in zip(places, *encoded, strict=True):
            if max(len(source), len(target)) <= self.max_tokens:
                sources[place], targets[place] = source, target
        return TokenPairs(Sentences.from_lists(sources), Sentences.from_lists(targets))

    def _texts(self, pairs: TokenPairs, rows: Indices) -> list[Pair]:
        sources, targets = (map(self.tokenizer.decode, side.lists(rows)) for side in (pairs.source, pairs.target))
        return list(zip(sources, targets, strict=True))


@dataclass(frozen=True)
class InTurn:
    rewrites: Sequence[Rewrite]

    def __call__(self, pairs: TokenPairs, generator: np.random.Generator) -> TokenPairs:
        for rewrite in self.rewrites:
            pairs = rewrite(pairs, generator)
        return pairs

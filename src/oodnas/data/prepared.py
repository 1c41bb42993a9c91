"""A run's text, ready to be trained on."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from typing import Any

import numpy as np

from oodnas.config.settings import DataSettings
from oodnas.corpora.cleaning import Hashes, folded_hash, text_hash
from oodnas.corpora.parallel import chunked
from oodnas.corpora.text import Pair
from oodnas.data.lexicon.learning import FOLDS, LearnedLexicons
from oodnas.data.lexicon.offering import Offerer
from oodnas.data.lexicon.table import Lexicon
from oodnas.data.token_store import Indices, Offering, TokenPairs
from oodnas.data.tokenizer import Tokenizer
from oodnas.errors import DataError


@dataclass(frozen=True)
class PreparedData:
    settings: DataSettings  # the settings that it was prepared with
    tokenizer: Tokenizer
    train: TokenPairs
    sources: Hashes  # sorted folded hashes of the training sources, as first prepared
    valid: list[Pair]
    ood_valid: list[Pair]
    pseudo_ood: list[Pair]  # empty unless `data.pseudo_ood` is set; in no meaningful order
    tests: dict[str, list[Pair]]
    test_lines: dict[str, list[Pair]]  # every line, for the tests that have pairs with an empty side
    summary: dict[str, Any]  # pairs read, kept and dropped by each rule; each test's overlap with training
    fingerprints: dict[str, str]
    corpora: tuple[tuple[int, float], ...] = ()  # the size and weight of each corpus in `train`, in order
    derivations: tuple[Callable[[PreparedData], PreparedData], ...] = ()  # later changes, which workers replay
    known_words: Lexicon | None = None  # from a word list, or from the model that is being fine-tuned

    def encode(self, pairs: list[Pair]) -> TokenPairs:
        return TokenPairs.encode(pairs, self.tokenizer, self.settings.max_tokens)

    @property
    def lexicon(self) -> Lexicon:
        """The lexicon of the training pairs and the known words. It is learned when it is first asked for."""
        return _learned(self.train, self.tokenizer, self.known_words).whole

    def train_with_offers(self) -> TokenPairs:
        """Return the training pairs, each with the offers of a lexicon that has not seen it."""
        return _with_offers(self.train, self.tokenizer, self.known_words)[0]

    def with_offers(self, pairs: TokenPairs) -> TokenPairs:
        """Return held-out pairs with the offers of the whole lexicon."""
        return pairs.offered_by(_with_offers(self.train, self.tokenizer, self.known_words)[1])

    def knowing(self, words: Lexicon | None) -> PreparedData:
        return replace(self, known_words=words)

    def training_text(self) -> Iterator[Pair]:
        """Yield the training pairs as the vocabulary saw them: after Moses, if that is used."""
        plain = Tokenizer(self.tokenizer.model)
        for rows in chunked(range(len(self.train))):
            yield from self.train.take(np.array(rows)).decode(plain)

    def key_of(self, text: str) -> int:
        """Return the hash by which cleaning decides that two texts are the same."""
        return folded_hash(text) if self.settings.clean.near_copies else text_hash(text)

    def epoch_rows(self, among: Indices | None = None) -> Indices | None:
        """Return the training rows of one epoch, each as often as its weight says. None means each row once."""
        if len(weights := {weight for size, weight in self.corpora if size}) < 2:
            return among
        repeats = [np.diff((np.arange(size + 1) * (weight / min(weights))).round()) for size, weight in self.corpora]
        rows = np.arange(len(self.train)).repeat(np.concatenate(repeats).astype(np.int64))
        return rows if among is None else rows[np.isin(rows, among)]

    def derived(self, derive: Callable[[PreparedData], PreparedData]) -> PreparedData:
        return replace(derive(self), derivations=(*self.derivations, derive))

    def with_corpus(self, pairs: TokenPairs, weight: float) -> PreparedData:
        return replace(
            self, train=TokenPairs.joined([self.train, pairs]), corpora=(*self.corpora, (len(pairs), weight))
        )

    def with_vocabulary(self, model: bytes) -> PreparedData:
        """Return the same training pairs in another vocabulary."""
        encode = partial(TokenPairs.encode, tokenizer=Tokenizer(model), max_tokens=2**31)
        train = TokenPairs.joined(list(map(encode, chunked(self.training_text()))))
        return replace(self, tokenizer=Tokenizer(model, self.tokenizer.moses), train=train)

    def reversed(self) -> PreparedData:
        """Return the training and validation text for the other direction."""
        moses = self.tokenizer.moses
        return replace(
            self,
            tokenizer=Tokenizer(self.tokenizer.model, moses and (moses[1], moses[0])),
            train=TokenPairs(self.train.target, self.train.source),
            valid=[(target, source) for source, target in self.valid],
            known_words=None,
        )

    def reserving_ood_valid(self) -> PreparedData:
        """Return the data with `ood_valid` reserved for learning: it is no longer a test, and overlaps with none."""
        tests = {name: pairs for name, pairs in self.tests.items() if pairs != self.ood_valid}
        tested = {self.key_of(source) for pairs in tests.values() for source, _ in pairs}
        spare = [pair for pair in self.ood_valid if self.key_of(pair[0]) not in tested]
        data = replace(self, tests=tests, ood_valid=spare)
        if not len(data.encode(data.ood_valid)):
            raise DataError("data.ood_valid: every pair is too long, or is part of a test. Give another corpus.")
        return data


_learned = lru_cache(maxsize=2)(LearnedLexicons)  # every phase of a run asks for the same


@lru_cache(maxsize=1)
def _with_offers(pairs: TokenPairs, tokenizer: Tokenizer, known: Lexicon | None) -> tuple[TokenPairs, Offerer]:
    lexicons = _learned(pairs, tokenizer, known)
    offerers = [Offerer(lexicons.without(fold), tokenizer) for fold in range(FOLDS)]
    return replace(pairs, offering=Offering(offerers, lexicons.folds)), Offerer(lexicons.whole, tokenizer)

"""A run's text, ready to be trained on."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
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
from oodnas.data.tokenizer import VOCABULARY_SAMPLE, Tokenizer
from oodnas.errors import DataError, SettingsError
from oodnas.progress import log


@dataclass(frozen=True)
class PreparedData:
    settings: DataSettings  # the settings that it was prepared with
    tokenizer: Tokenizer
    train: TokenPairs
    sources: Hashes  # sorted folded hashes of the training sources as first prepared, and inverted ones of the targets
    valid: list[Pair]
    ood_valid: list[Pair]
    pseudo_ood: list[Pair]  # empty unless `data.pseudo_ood` is set; in no meaningful order
    tests: dict[str, list[Pair]]
    test_lines: dict[str, list[Pair]]  # every line, for the tests that have pairs with an empty side
    summary: dict[str, Any]  # pairs read, kept and dropped by each rule; each test's overlap with training
    fingerprints: dict[str, str]
    corpora: tuple[tuple[int, float], ...] = ()  # the size and weight of each corpus in `train`, in order
    derivations: tuple[Callable[[PreparedData], PreparedData], ...] = ()  # later changes, which workers replay
    dropped_examples: dict[str, list[Pair]] = field(default_factory=dict)  # by rule
    known_words: Lexicon | None = None  # from a word list, or from the model that is being fine-tuned
    domain_text: Sequence[str] = ()
    first_encoding: tuple[TokenPairs, Tokenizer] | None = None  # after `resized`, so that the lexicon is learned once

    def encode(self, pairs: list[Pair]) -> TokenPairs:
        return TokenPairs.encode(pairs, self.tokenizer, self.settings.max_tokens)

    @property
    def lexicon(self) -> Lexicon:
        """The lexicon of the training pairs and the known words. It is learned when it is first asked for."""
        return self._lexicons().whole

    def train_with_offers(self) -> TokenPairs:
        """Return the training pairs, each with the offers of a lexicon that has not seen it."""
        return _with_offers(self.train, self.tokenizer, self._lexicons())

    def with_offers(self, pairs: TokenPairs, share: float = 1.0) -> TokenPairs:
        """Return held-out pairs with the offers of a lexicon of this share of the corpus."""
        return pairs.offered_by(_offerer(self._lexicons(), self.tokenizer, share))

    def _lexicons(self) -> LearnedLexicons:
        return _learned(*(self.first_encoding or (self.train, self.tokenizer)), self.known_words)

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
        train, tokenizer = _recoded(self.train, self.tokenizer, model)
        return replace(self, tokenizer=tokenizer, train=train)

    def resized(self, vocab_size: int) -> PreparedData:
        """The same with a vocabulary of another size. Nothing may change the pairs after this."""
        train, tokenizer = _resized(self.train, self.tokenizer, vocab_size)
        return replace(self, tokenizer=tokenizer, train=train, first_encoding=(self.train, self.tokenizer))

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


@lru_cache(maxsize=3)  # halving tries up to three vocabularies
def _with_offers(pairs: TokenPairs, tokenizer: Tokenizer, lexicons: LearnedLexicons) -> TokenPairs:
    offerers = [Offerer(lexicons.without(fold), tokenizer) for fold in range(FOLDS)]
    return replace(pairs, offering=Offering(offerers, lexicons.folds))


@lru_cache(maxsize=4)
def _offerer(lexicons: LearnedLexicons, tokenizer: Tokenizer, share: float) -> Offerer:
    return Offerer(lexicons.whole if share == 1 else lexicons.of_share(share), tokenizer)


@lru_cache(maxsize=2)
def _resized(pairs: TokenPairs, tokenizer: Tokenizer, size: int) -> tuple[TokenPairs, Tokenizer]:
    sample = pairs.sample(VOCABULARY_SAMPLE).decode(Tokenizer(tokenizer.model))
    try:
        return _recoded(pairs, tokenizer, Tokenizer.train(sample, size).model)
    except SettingsError:
        log.warning("This text has too many characters for %d pieces, so the run's own vocabulary is used.", size)
        return pairs, tokenizer


def _recoded(pairs: TokenPairs, tokenizer: Tokenizer, model: bytes) -> tuple[TokenPairs, Tokenizer]:
    old, new = Tokenizer(tokenizer.model), Tokenizer(model)  # the pairs have been through Moses already
    texts = (pairs.take(np.array(rows)).decode(old) for rows in chunked(range(len(pairs))))
    return TokenPairs.joined([TokenPairs.encode(text, new) for text in texts]), Tokenizer(model, tokenizer.moses)

"""Imitating another domain with held-out pairs: rare words take the place of known ones, and the lexicon knows less."""

import random
from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from oodnas.config.settings import ImitationSettings
from oodnas.corpora.text import Pair
from oodnas.data.lexicon.table import Lexicon
from oodnas.data.lexicon.words import key_of
from oodnas.data.prepared import PreparedData
from oodnas.data.token_store import TokenPairs
from oodnas.training.rewriting import Rewriting

_RARE = 0.15  # the share of a text's words, apart from the commonest, that count as its rare ones
_SAMPLE = 5000  # lines of `data.domain_text` that are tokenised


@dataclass(frozen=True)
class UnknownWords:
    """Replaces `share` of a source's words by `rare` ones. The target stays, so their translations cannot be known."""

    share: float
    rare: tuple[str, ...]

    def __call__(self, pair: Pair, lexicon: Lexicon, rng: random.Random) -> Pair:
        source, target = pair
        for start, word in reversed(lexicon.content_words(source)):
            if rng.random() < self.share and word not in target:  # a name that is copied stays
                new = rng.choice(self.rare)
                source = source[:start] + (new.capitalize() if word[0].isupper() else new) + source[start + len(word) :]
        return source, target


def imitating(data: PreparedData, settings: ImitationSettings, invented_words: float = 0.0) -> Rewriting | None:
    """Return the rewrite. Its rare words come from `data.domain_text`, or else from the validation text."""
    rare = _rare_words(data.domain_text or (source for source, _ in data.valid), data) if settings.unknown_words else ()
    if not (rare or invented_words):
        return None
    return replace(
        Rewriting.of(data, invented_words), then=UnknownWords(settings.unknown_words, rare) if rare else None
    )


def judged_pairs(data: PreparedData) -> TokenPairs:
    """Return the validation pairs. With `data.domain_text`, only the half whose pieces are most typical of it."""
    pairs = data.encode(data.valid)
    if not data.domain_text:
        return pairs
    counts = (np.bincount(own.source.tokens, minlength=len(data.tokenizer)) + 1 for own in (domain_pairs(data), pairs))
    theirs, ours = (np.log(own / own.sum()) for own in counts)
    offsets = pairs.source.offsets
    nearness = np.add.reduceat((theirs - ours)[pairs.source.tokens], offsets[:-1]) / np.diff(offsets)
    return pairs.take(np.argsort(nearness, kind="stable")[len(pairs) // 2 :])


def domain_pairs(data: PreparedData) -> TokenPairs:
    """Return a sample of `data.domain_text` as sources, with empty targets. Very long lines are cut short."""
    lines = data.domain_text[:: len(data.domain_text) // _SAMPLE + 1]
    return TokenPairs.encode([(line[: 2 * data.settings.max_tokens], "") for line in lines], data.tokenizer)


def _rare_words(lines: Iterable[str], data: PreparedData) -> tuple[str, ...]:
    lexicon = data.lexicon
    words = [word for line in lines for _, word in lexicon.content_words(line)]
    words = [word for word in words if not word[0].isupper()] or words  # a model would rightly copy a name
    words.sort(key=lambda word: entry.seen if (entry := lexicon.entry(key_of(word))) else 0)
    unknown = sum(not lexicon.entry(key_of(word)) for word in words)
    return tuple(words[: max(unknown, int(_RARE * len(words)) + 1)])

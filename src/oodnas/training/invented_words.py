"""Teaching a model to copy the words that it does not know: aligned words become one invented word on both sides."""

import random

import numpy as np

from oodnas.data.text import WORD, Pair
from oodnas.data.token_store import Indices, Sentences, TokenPairs
from oodnas.data.tokenizer import Tokenizer
from oodnas.training.lexicon import Lexicon

_LEXICON_SAMPLE = 50_000  # pairs
_MOST_WORDS = 4  # replaced in one pair
_NUMBERS = 0.1  # of the invented words


class InventedWords:
    """A stream's `Rewrite`: it changes `share` of the pairs, with other words in every epoch."""

    def __init__(self, share: float, pairs: TokenPairs, tokenizer: Tokenizer, max_tokens: int) -> None:
        self.share = share
        self.tokenizer = Tokenizer(tokenizer.model)  # without Moses, which the pairs have been through
        self.max_tokens = max_tokens
        sample = pairs.sample(_LEXICON_SAMPLE)
        self.lexicon = Lexicon(self._texts(sample, np.arange(len(sample))))

    def __call__(self, pairs: TokenPairs, generator: np.random.Generator) -> TokenPairs:
        rng, rows = random.Random(int(generator.integers(2**63))), np.arange(len(pairs))
        sources, targets = pairs.source.lists(rows), pairs.target.lists(rows)
        places = np.flatnonzero(generator.random(len(rows)) < self.share)
        changed = [self._change(pair, rng) for pair in self._texts(pairs, rows[places])]
        encoded = (self.tokenizer.encode(pair[side] for pair in changed) for side in (0, 1))
        for place, source, target in zip(places, *encoded, strict=True):
            if max(len(source), len(target)) <= self.max_tokens:
                sources[place], targets[place] = source, target
        return TokenPairs(Sentences.from_lists(sources), Sentences.from_lists(targets))

    def _texts(self, pairs: TokenPairs, rows: Indices) -> list[Pair]:
        sources, targets = (map(self.tokenizer.decode, side.lists(rows)) for side in (pairs.source, pairs.target))
        return list(zip(sources, targets, strict=True))

    def _change(self, pair: Pair, rng: random.Random) -> Pair:
        if not (links := self.lexicon.links(pair)):
            return pair
        chosen = rng.sample(links, rng.randint(1, min(len(links), _MOST_WORDS)))
        invented = {link: self._invent(link[0], rng) for link in chosen}
        source, target = (_replace(pair[side], {link[side]: new for link, new in invented.items()}) for side in (0, 1))
        return source, target

    def _invent(self, word: str, rng: random.Random) -> str:
        """A number, or the start of one real word and the end of another, in `word`'s case."""
        if word.isdecimal() or rng.random() < _NUMBERS:
            return str(rng.randrange(10 ** rng.randint(1, 5)))
        first, second = rng.choices(self.lexicon.words or [word], k=2)
        spliced = (first[: rng.randint(1, len(first))] + second[rng.randrange(len(second)) :]).lower()
        return spliced.upper() if word.isupper() else spliced.capitalize() if word[0].isupper() else spliced


def _replace(text: str, words: dict[str, str]) -> str:
    return WORD.sub(lambda found: words.get(found[0], found[0]), text)

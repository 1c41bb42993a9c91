"""Teaching a model to copy the words that it does not know: aligned words become one invented word on both sides."""

import random

import numpy as np

from oodnas.data.prepared import PreparedData
from oodnas.data.text import WORD, Pair
from oodnas.data.token_store import TokenPairs
from oodnas.training.rewriting import TextRewrite

_MOST_WORDS = 4  # replaced in one pair
_NUMBERS = 0.1  # of the invented words


class InventedWords(TextRewrite):
    def change(self, pair: Pair, rng: random.Random) -> Pair:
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


def invented_words(data: PreparedData, share: float) -> InventedWords:
    return InventedWords(share, data.train, data.tokenizer, data.settings.max_tokens)


def shifted_in_words(data: PreparedData, pairs: TokenPairs, share: float = 1.0) -> TokenPairs:
    """Return `pairs` with invented words in `share` of them, the same ones every time."""
    return invented_words(data, share)(pairs, np.random.default_rng(0))


def _replace(text: str, words: dict[str, str]) -> str:
    return WORD.sub(lambda found: words.get(found[0], found[0]), text)

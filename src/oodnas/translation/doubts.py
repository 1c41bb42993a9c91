"""A translation with its confidence, and the source words that a reader should check."""

import heapq
import math
import unicodedata
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from operator import itemgetter
from typing import Any, NamedTuple

from oodnas.data.lexicon.completion import Completer
from oodnas.data.lexicon.table import Lexicon
from oodnas.data.lexicon.words import TOKEN, is_word, key_of, split_into_characters
from oodnas.data.tokenizer import Subwords

Join = Callable[[Iterator[str]], str]  # makes a text of its parts

UNKNOWN, WEAK, LEFT_OUT = "unknown", "weakly known", "left out"

# A confidence is the logistic function of these terms. They were chosen on German validation text of four domains, to
# rank sentences by their chrF++.
_PER_TRUST, _PER_PROBABILITY, _PER_LOG_LENGTH, _BIAS = 4.0, 3.0, 0.75, -5.7
_NAME, _ORDINARY = 0.6, 0.45  # the trust in a copied name, and in a word of a model that has no lexicon
_WEAK, _WELL_KNOWN = 0.4, 8  # a word is weakly known below that trust, unless it was seen this often
_MANY_PIECES = 3  # without a lexicon, a word that the vocabulary cuts into this many was rare
_FAMILIAR = 0.5  # of the letters. A sentence with fewer in familiar words may be in another language
_COMMON = 0.15  # of the words. A sentence with this many common ones is in our language
_FREE_LETTERS = 3  # count as familiar, so that one new word does not make a short sentence foreign
_SHORT, _LIKELY_FOREIGN = 4, 0.25  # letters of a short word, and the factor for a sentence of unfamiliar short words


class Doubt(NamedTuple):
    text: str  # as the source spells it
    why: str


@dataclass(frozen=True)
class Translation:
    text: str
    score: float  # the sum over its sentences of their log-probabilities, after the penalties
    confidence: float = 1.0  # from 0 to 1
    doubts: list[Doubt] = field(default_factory=list)

    def __getitem__(self, index: int) -> Any:
        """It unpacks as `text, score`."""
        return (self.text, self.score)[index]

    @property
    def note(self) -> str:
        """Its confidence and doubts, for a reviewer."""
        words = ", ".join(f"{text} ({why})" for text, why in self.doubts)
        return f"Confidence {self.confidence:.2f}." + f" Check: {words}." * bool(words)

    def having_copied(self, words: list[str]) -> "Translation":
        """Return it with doubts about words that the model was not shown, since it does not know their script."""
        if not (words := [word for word in words if word in self.text]):
            return self
        share = sum(map(str.isalpha, "".join(words))) / max(sum(map(str.isalpha, self.text)), 1)
        doubts = [*self.doubts, *(Doubt(word, UNKNOWN) for word in words)]
        return replace(self, confidence=self.confidence * max(1 - share, 0), doubts=doubts)

    def as_spelled_in(self, source: str) -> "Translation":
        """Return it with each doubt once, and with the ligatures and accents that `source` has in that word."""
        words = TOKEN.findall(source) if self.doubts else []
        spellings = {unicodedata.normalize("NFKC", word): word for word in words}
        found = {spellings.get(unicodedata.normalize("NFKC", text), text): why for text, why in self.doubts}
        return replace(self, doubts=[Doubt(text, why) for text, why in found.items() if text in source])


class _Word(NamedTuple):
    trust: float  # in its translation, from 0 to 1
    familiarity: float  # how well the model knows the word, from 0 to 1
    doubt: str | None = None


class Judge:
    def __init__(self, lexicon: Lexicon | None, subwords: Subwords) -> None:
        self.lexicon, self.subwords = lexicon or Lexicon({}), subwords
        self._completer = Completer(self.lexicon)

    def __call__(self, source: str, kept: int, translation: str, log_prob: float) -> tuple[float, list[Doubt]]:
        """Judge one sentence. `kept` counts the characters in its slots, and `log_prob` is a mean over tokens."""
        tokens = [token for _, token in self.lexicon.split(source)]
        keys, theirs = list(map(key_of, tokens)), [key_of(token) for _, token in split_into_characters(translation)]
        missing = self._completer.link(keys, theirs, math.inf)[2] if self.lexicon.learned else []
        words: list[tuple[str, _Word]] = []
        for place, (token, key) in enumerate(zip(tokens, keys, strict=True)):
            if is_word(token):
                word = self._by_lexicon(key) if self.lexicon.learned else self._by_pieces(token, key in theirs)
                if place in missing and key not in self.lexicon.common:
                    word = word._replace(trust=0, doubt=LEFT_OUT)
                elif words and token[0].isupper() and key in theirs:
                    word = word._replace(trust=_NAME)
                words.append((token, word))
        trust = _mean([(kept, 1), *((len(token), word.trust) for token, word in words)])
        odds = _PER_TRUST * trust + _PER_PROBABILITY * math.exp(min(log_prob, 0)) + _BIAS
        odds += _PER_LOG_LENGTH * math.log(len(translation) + 1)
        confidence = self._in_our_language(words) / (1 + math.exp(-odds))
        return confidence, [Doubt(token, word.doubt) for token, word in words if word.doubt]

    def _in_our_language(self, words: list[tuple[str, _Word]]) -> float:
        """Return from 0 to 1. New words are no sign of another language in a list of names, or beside common words.

        Short ones are the surest sign, since even a small corpus has most of its own language's.
        """
        if sum(key_of(token) in self.lexicon.common for token, _ in words) >= _COMMON * len(words):
            return 1
        strange = [token for token, word in words if len(token) <= _SHORT and word.familiarity < _FAMILIAR]
        strange = [token for token in strange if not token.isupper() and token[1:] == token[1:].lower()]  # no acronyms
        most = _LIKELY_FOREIGN if len(strange) >= max(2, len(words) / 2) and any(map(str.islower, strange)) else 1
        if sum(token == token.lower() for token, _ in words) < 2:
            return most
        familiarity = _mean([(_FREE_LETTERS, 1), *((len(token), word.familiarity) for token, word in words)])
        return min((familiarity / _FAMILIAR) ** 2, most)

    def _by_lexicon(self, key: str) -> _Word:
        if not (entry := self.lexicon.entry(key)):
            return _Word(0, 0, UNKNOWN)
        trust = entry.seen / (entry.seen + 1) * entry.translations[0][1] / 100
        familiarity = entry.seen / (entry.seen + 3)  # a corpus has stray words of other languages
        return _Word(trust, familiarity, WEAK if trust < _WEAK and entry.seen < _WELL_KNOWN else None)

    def _by_pieces(self, token: str, is_copied: bool) -> _Word:
        """A network copies what it does not know."""
        pieces = len(self.subwords.encode([token])[0]) - 1
        if is_copied:
            return _Word(0, 0, UNKNOWN) if pieces > 1 else _Word(_ORDINARY, 0)
        return _Word(_ORDINARY / 2, 1 / pieces, WEAK) if pieces >= _MANY_PIECES else _Word(_ORDINARY, 1)


def best_combinations(parts: list[list[Translation]], count: int, join: Join) -> list[Translation]:
    """Return the best ways to take one translation of each part of a text. Their scores add up."""
    best: list[tuple[float, tuple[Translation, ...]]] = [(0.0, ())]
    for translations in parts:
        distinct = {one.text: one for one in reversed(translations)}  # other pieces may spell the same text
        longer = [(total + one.score, (*taken, one)) for total, taken in best for one in distinct.values()]
        best = heapq.nlargest(count, longer, key=itemgetter(0))
    return [
        Translation(
            join(one.text for one in taken),
            score,
            round(_mean([(len(one.text) + 1, one.confidence) for one in taken]), 3),
            [doubt for one in taken for doubt in one.doubts],
        )
        for score, taken in best
    ]


def _mean(weighted: list[tuple[int, float]]) -> float:
    """Where there is nothing to weigh, there is nothing to doubt."""
    total = sum(weight for weight, _ in weighted)
    return sum(weight * value for weight, value in weighted) / total if total else 1.0

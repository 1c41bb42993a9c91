"""Turning what the lexicon knows about a sentence's words into offers. `model/offers.py` has their layout."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from oodnas.data.lexicon.table import Entry, Lexicon
from oodnas.data.lexicon.words import MOST_WORDS, UNSPACED_RUN, in_case_of, is_punctuation, is_word, joined, key_of
from oodnas.data.token_store import Offers
from oodnas.data.tokenizer import Tokenizer
from oodnas.model.offers import SIZES, Field, Kind
from oodnas.model.tokens import EOS

_CACHED = 2**16  # words, and as many phrases
_PERCENTS = (2, 7, 15, 25, 40, 57, 77)  # where each step of `Field.CHANCE` begins
_COUNTS = (1, 2, 4, 10, 40, 200)  # the same for `Field.EVIDENCE`
_LEAST_SHARE = 0.2  # an alternative's probability, relative to the best translation's
_WELL_KNOWN = 10  # occurrences. Such a word in lower case is offered as a copy only if the corpus copies it
_STEM_SHARE, _SHORTEST_STEM = 0.6, 4  # how much of a candidate's last word must be written to translate its word

Candidate = tuple[str, Kind, int]  # with its percentage


class Offerer:
    """Called with a sentence's ids, it returns the offers: [pieces, fields]."""

    def __init__(self, lexicon: Lexicon, tokenizer: Tokenizer) -> None:
        self.lexicon, self.tokenizer = lexicon, tokenizer
        self._for_word = lru_cache(_CACHED)(self._word_offers)
        self._for_phrase = lru_cache(_CACHED)(self._phrase_offers)
        self._end = np.array([[EOS, 0, 0, Kind.COPY, 0, 0, 0, len(_PERCENTS), len(_COUNTS), 0]], np.int32)

    def __call__(self, source: Sequence[int]) -> Offers:
        text, ends = self.tokenizer.spell(source)
        tokens = self.lexicon.split(text)
        keys = tuple(key_of(token) for _, token in tokens)
        first = next((place for place, key in enumerate(keys) if is_word(key)), 0)
        spaced = [text[start - 1] == " " for start, _ in tokens]
        parts, places = [], []
        for place, (start, token) in enumerate(tokens):
            parts.append(self._for_word(token, spaced[place], place == first))
            places.append((place, bisect_right(ends, start)))
            for begin in range(max(place + 1 - MOST_WORDS, 0), place):
                is_capital = begin == first and tokens[begin][1][0].isupper()
                if (phrase := self._for_phrase(keys[begin : place + 1], spaced[begin], is_capital)) is not None:
                    parts.append(phrase)
                    places.append(places[-1])
                    break
        offers = np.concatenate([*parts, self._end])
        places.append((len(tokens), len(source) - 1))
        offers[:, Field.WORD : Field.ANCHOR + 1] = np.repeat(places, [*map(len, parts), 1], 0)
        return offers

    def _word_offers(self, word: str, spaced: bool, is_first: bool) -> Offers:
        key = key_of(word)
        entry = self.lexicon.entry(key) if is_word(word) else Entry(_COUNTS[-1], ((word, 100),))
        seen, translations = entry or (0, ())
        proposed = [
            (text, kind, percent)
            for kind, (text, percent) in zip((Kind.BEST, Kind.SECOND, Kind.THIRD), translations, strict=False)
            if percent >= _LEAST_SHARE * translations[0][1]
        ]
        if is_word(word) and (relative := self.lexicon.relative(key)):
            proposed.append((relative[0], Kind.RELATIVE, relative[1]))
        may_be_copied = seen < _WELL_KNOWN or not (word.islower() or key in self.lexicon.common)
        candidates: dict[str, Candidate] = {word: (word, Kind.COPY, 0)} if may_be_copied else {}
        for text, kind, percent in reversed(proposed):
            text = in_case_of(word, text, is_first)
            candidates[text] = text, Kind.COPY if text == word else kind, percent
        ordered = sorted(candidates.values(), key=lambda candidate: candidate[1])
        return self._pieces(ordered, spaced or bool(UNSPACED_RUN.match(word)), seen, (key,))

    def _phrase_offers(self, keys: tuple[str, ...], spaced: bool, is_capital: bool) -> Offers | None:
        """A phrase is offered only where it differs from its words' translations."""
        if not (entry := self.lexicon.phrase(keys)):
            return None
        text, percent = entry.translations[0]
        if text == joined(own.translations[0][0] if (own := self.lexicon.entry(key)) else key for key in keys):
            return None
        text = text[0].upper() + text[1:] if is_capital else text
        return self._pieces([(text, Kind.PHRASE, percent)], spaced, entry.seen, keys)

    def _pieces(self, candidates: list[Candidate], spaced: bool, seen: int, keys: tuple[str, ...]) -> Offers:
        is_minor = is_punctuation(keys[-1]) or keys[-1] in self.lexicon.common
        rows = []
        for text, kind, percent in candidates:
            ids = self.tokenizer.encode_word(text, spaced and not UNSPACED_RUN.match(text))
            spelled, ends = self.tokenizer.spell(ids)
            last = len(text) - text.rfind(" ") - 1
            stem = len(spelled) - last + max(_STEM_SHARE * last, _SHORTEST_STEM)
            completing = len(ids) - 1 if stem >= len(spelled) else bisect_left(ends, stem)
            shared = len(keys) - 1, bisect_right(_PERCENTS, percent), bisect_right(_COUNTS, seen), is_minor
            rows += [
                (token, 0, 0, kind, min(depth, SIZES[Field.DEPTH] - 1), depth == completing, *shared)
                for depth, token in enumerate(ids)
            ]
        return np.array(rows, np.int32).reshape(-1, len(Field))

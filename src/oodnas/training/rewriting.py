"""The recipe's changes to the training text, made afresh in every epoch: invented words, and slots."""

import random
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import regex

from oodnas.corpora.prepared import PreparedData
from oodnas.data.pools import Rewrite
from oodnas.data.text import WORD, Pair
from oodnas.data.token_store import Indices, Sentences, TokenPairs
from oodnas.data.tokenizer import Tokenizer
from oodnas.text.slots import HOLE, SLOTS, fill_holes, have_slots, with_holes
from oodnas.text.spans import Kind, Span, find_spans, joined, without_overlaps
from oodnas.training.lexicon import Lexicon

_LEXICON_SAMPLE = 50_000  # pairs

_MOST_WORDS = 4  # the most words replaced in one pair
_NUMBERS = 0.1  # the share of invented words that are numbers

# Few corpora have many placeholders or tags, so aligned words stand in for them in these shares of the pairs.
_WITH_NOUNS, _WITH_MARKS = 0.1, 0.05
_MOST_NOUNS = 3
_SHUFFLED = 0.2  # the share of pairs whose slots are shuffled, or the later slots would never be trained

Link = tuple[Span, Span]  # in the source, and in the target


class TextRewrite:
    """A `BatchStream`'s rewrite, which changes `share` of the pairs. A subclass defines `change`."""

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


class InventedWords(TextRewrite):
    """Teaches a model to copy words that it does not know: aligned words become one invented word on both sides."""

    def change(self, pair: Pair, rng: random.Random) -> Pair:
        if not (links := self.lexicon.links(pair)):
            return pair
        chosen = rng.sample(links, rng.randint(1, min(len(links), _MOST_WORDS)))
        invented = {link: self._invent(link[0], rng) for link in chosen}
        source, target = (_replace(pair[side], {link[side]: new for link, new in invented.items()}) for side in (0, 1))
        return source, target

    def _invent(self, word: str, rng: random.Random) -> str:
        """Return a number, or the start of one real word joined to the end of another, in `word`'s case."""
        if word.isdecimal() or rng.random() < _NUMBERS:
            return str(rng.randrange(10 ** rng.randint(1, 5)))
        first, second = rng.choices(self.lexicon.words or [word], k=2)
        spliced = (first[: rng.randint(1, len(first))] + second[rng.randrange(len(second)) :]).lower()
        return spliced.upper() if word.isupper() else spliced.capitalize() if word[0].isupper() else spliced


class SlotPractice(TextRewrite):
    """Replaces spans that occur on both sides with slots, as the translator does with its input."""

    def change(self, pair: Pair, rng: random.Random) -> Pair:
        if HOLE in pair[0] + pair[1]:
            return pair
        links, luck = _shared_spans(pair), rng.random()
        if luck < _WITH_NOUNS + _WITH_MARKS:
            links += self._invented_spans(pair, rng, as_marks=luck < _WITH_MARKS)
        sides = [sorted((link[side] for link in links), key=lambda span: span.start) for side in (0, 1)]
        if not links or not have_slots(sides[0]) or any(len(without_overlaps(own)) < len(own) for own in sides):
            return pair
        shuffles = rng.random() < _SHUFFLED
        free = {kind: iter(rng.sample(slots, len(slots)) if shuffles else slots) for kind, slots in SLOTS.items()}
        links.sort(key=lambda link: link[0].start)
        slots = [next(free[link[0].kind]) for link in links]
        of_span = [{link[side]: slot for link, slot in zip(links, slots, strict=True)} for side in (0, 1)]
        source, target = (
            fill_holes(with_holes(pair[n], sides[n]), map(of_span[n].__getitem__, sides[n])) for n in (0, 1)
        )
        return source, target

    def _invented_spans(self, pair: Pair, rng: random.Random, as_marks: bool) -> list[Link]:
        """Return made-up spans: aligned words as noun placeholders, or empty marks around or after one word."""
        places = [{found[0]: found.span() for found in WORD.finditer(text)} for text in pair]
        words = [(places[0][word], places[1][other]) for word, other in self.lexicon.links(pair) if word.isalpha()]
        if not words:
            return []
        if as_marks:
            source, target = rng.choice(words)
            edges = [((source[edge],) * 2, (target[edge],) * 2) for edge in rng.choice([(0, 1), (0, 1), (1,)])]
            return [(Span(*ours, "", Kind.MARK), Span(*theirs, "", Kind.MARK)) for ours, theirs in edges]
        chosen = rng.sample(words, rng.randint(1, min(len(words), _MOST_NOUNS)))
        return [(Span(*ours, "", Kind.NOUN), Span(*theirs, "", Kind.NOUN)) for ours, theirs in chosen]


def invented_words(data: PreparedData, share: float) -> InventedWords:
    return InventedWords(share, data.train, data.tokenizer, data.settings.max_tokens)


def shifted_in_words(data: PreparedData, pairs: TokenPairs, share: float = 1.0) -> TokenPairs:
    """Return `pairs` with invented words in `share` of them, the same ones every time."""
    return invented_words(data, share)(pairs, np.random.default_rng(0))


def _replace(text: str, words: dict[str, str]) -> str:
    return WORD.sub(lambda found: words.get(found[0], found[0]), text)


def _shared_spans(pair: Pair) -> list[Link]:
    """Return the spans on both sides. Numbers match by their digits, since languages write 1,000.5 differently."""

    def key(span: Span) -> tuple[Kind, str]:
        return span.kind, regex.sub(r"\D", "", span.text) if span.kind is Kind.NUMBER else span.text

    if not (ours := joined(find_spans(pair[0]), pair[0])):
        return []
    theirs = defaultdict(list)
    for span in joined(find_spans(pair[1]), pair[1]):
        theirs[key(span)].append(span)
    return [(span, theirs[key(span)].pop(0)) for span in ours if theirs[key(span)]]

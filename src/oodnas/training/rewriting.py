"""The recipe's changes to the training text, made afresh in every epoch: invented words, and slots."""

import random
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
import regex

from oodnas.corpora.text import WORD, Pair
from oodnas.data.lexicon.linking import linked_words
from oodnas.data.lexicon.table import Lexicon
from oodnas.data.prepared import PreparedData
from oodnas.data.token_store import TokenPairs
from oodnas.data.tokenizer import Tokenizer
from oodnas.translation.text.slots import HOLE, SLOTS, fill_holes, have_slots, with_holes
from oodnas.translation.text.spans import Kind, Span, find_spans, joined, without_overlaps

_MOST_WORDS = 4  # the most words replaced in one pair
_NUMBERS = 0.1  # the share of invented words that are numbers

# Few corpora have many placeholders or tags, so aligned words stand in for them in these shares of the pairs.
_WITH_NOUNS, _WITH_MARKS = 0.1, 0.05
_MOST_NOUNS = 3
_SHUFFLED = 0.2  # the share of pairs whose slots are shuffled, or the later slots would never be trained

# Most sentences are only words and punctuation. Finding that out is much faster than looking for spans.
_BEYOND_PROSE = regex.compile(r"""[^\p{L}\p{M} ,!?'"’‘“”„«»–—().:;-]|[.:][\p{L}:]| -|;;|\(\)""")
_AROUND_WORDS = regex.compile(f"({WORD.pattern})", WORD.flags)

Link = tuple[Span, Span]  # in the source, and in the target


@dataclass(frozen=True)
class Rewriting:
    """A `BatchStream`'s rewrite. `invented_words` and `slots` are the shares of the pairs that get each change."""

    tokenizer: Tokenizer
    lexicon: Lexicon
    max_tokens: int
    invented_words: float
    slots: float
    then: Callable[[Pair, Lexicon, random.Random], Pair] | None = None  # a further change, to every pair

    def once(self, pairs: TokenPairs) -> TokenPairs:
        """Rewrite pairs that a model is judged on, in the same way every time."""
        return replace(self(pairs, np.random.default_rng(0)), offering=pairs.offering)

    @classmethod
    def of(cls, data: PreparedData, invented_words: float = 0.0, slots: float = 0.0) -> "Rewriting":
        return cls(_without_moses(data.tokenizer), data.lexicon, data.settings.max_tokens, invented_words, slots)

    def __call__(self, pairs: TokenPairs, generator: np.random.Generator) -> TokenPairs:
        rows, changed = np.arange(len(pairs)), {}
        texts = pairs.decode(self.tokenizer)
        changes = [(with_invented_words, self.invented_words), *[(with_slots, self.slots)] * bool(self.slots)]
        for change, share in [*changes, *([(self.then, 1.0)] if self.then else [])]:
            rng = random.Random(int(generator.integers(2**63)))
            for row in np.flatnonzero(generator.random(len(rows)) < share).tolist():
                if (pair := change(texts[row], self.lexicon, rng)) != texts[row]:
                    texts[row] = changed[row] = pair
        new, places = TokenPairs.encode(list(changed.values()), self.tokenizer), np.fromiter(changed, np.int64)
        own = np.arange(len(new))
        fit = own[np.maximum(new.source.lengths(own), new.target.lengths(own)) <= self.max_tokens]
        rows[places[fit]] = len(pairs) + fit
        return TokenPairs.joined([pairs, new]).take(rows)


@lru_cache(maxsize=3)  # the phases of a run share these
def _without_moses(tokenizer: Tokenizer) -> Tokenizer:
    """The pairs have been through Moses already."""
    return Tokenizer(tokenizer.model)


def with_invented_words(pair: Pair, lexicon: Lexicon, rng: random.Random) -> Pair:
    """Teach a model to copy words that it does not know: aligned words become one invented word on both sides."""
    if not (linked := linked_words(lexicon, pair)):
        return pair
    chosen = rng.sample(linked, rng.randint(1, min(len(linked), _MOST_WORDS)))
    invented = {link: _invent(link[0], lexicon, rng) for link in chosen}
    source, target = (_replace(pair[side], {link[side]: new for link, new in invented.items()}) for side in (0, 1))
    return source, target


def _invent(word: str, lexicon: Lexicon, rng: random.Random) -> str:
    """Return a number, or the start of one real word joined to the end of another, in `word`'s case."""
    if word.isdecimal() or rng.random() < _NUMBERS:
        return str(rng.randrange(10 ** rng.randint(1, 5)))
    first, second = rng.choices(lexicon.words or [word], k=2)
    spliced = (first[: rng.randint(1, len(first))] + second[rng.randrange(len(second)) :]).lower()
    return spliced.upper() if word.isupper() else spliced.capitalize() if word[0].isupper() else spliced


def with_slots(pair: Pair, lexicon: Lexicon, rng: random.Random) -> Pair:
    """Replace spans that occur on both sides with slots, as the translator does with its input."""
    if HOLE in pair[0] + pair[1]:
        return pair
    links, luck = _shared_spans(pair), rng.random()
    if luck < _WITH_NOUNS + _WITH_MARKS:
        links += _invented_spans(pair, lexicon, rng, as_marks=luck < _WITH_MARKS)
    if not links:
        return pair
    sides = [sorted((link[side] for link in links), key=lambda span: span.start) for side in (0, 1)]
    if not have_slots(sides[0]) or any(len(without_overlaps(own)) < len(own) for own in sides):
        return pair
    shuffles = rng.random() < _SHUFFLED
    free = {kind: iter(rng.sample(slots, len(slots)) if shuffles else slots) for kind, slots in SLOTS.items()}
    links.sort(key=lambda link: link[0].start)
    slots = [next(free[link[0].kind]) for link in links]
    of_span = [{link[side]: slot for link, slot in zip(links, slots, strict=True)} for side in (0, 1)]
    source, target = (fill_holes(with_holes(pair[n], sides[n]), map(of_span[n].__getitem__, sides[n])) for n in (0, 1))
    return source, target


def _invented_spans(pair: Pair, lexicon: Lexicon, rng: random.Random, as_marks: bool) -> list[Link]:
    """Return made-up spans: aligned words as noun placeholders, or empty marks around or after one word."""
    places = [{found[0]: found.span() for found in WORD.finditer(text)} for text in pair]
    words = [(places[0][word], places[1][other]) for word, other in linked_words(lexicon, pair) if word.isalpha()]
    if not words:
        return []
    if as_marks:
        source, target = rng.choice(words)
        edges = [((source[edge],) * 2, (target[edge],) * 2) for edge in rng.choice([(0, 1), (0, 1), (1,)])]
        return [(Span(*ours, "", Kind.MARK), Span(*theirs, "", Kind.MARK)) for ours, theirs in edges]
    chosen = rng.sample(words, rng.randint(1, min(len(words), _MOST_NOUNS)))
    return [(Span(*ours, "", Kind.NOUN), Span(*theirs, "", Kind.NOUN)) for ours, theirs in chosen]


def _replace(text: str, words: dict[str, str]) -> str:
    parts = _AROUND_WORDS.split(text)
    return "".join(map(words.get, parts, parts))


def _shared_spans(pair: Pair) -> list[Link]:
    """Return the spans on both sides. Numbers match by their digits, since languages write 1,000.5 differently."""

    def key(span: Span) -> tuple[Kind, str]:
        return span.kind, "".join(filter(str.isdecimal, span.text)) if span.kind is Kind.NUMBER else span.text

    if not all(map(_BEYOND_PROSE.search, pair)) or not (ours := joined(find_spans(pair[0]), pair[0])):
        return []
    theirs = defaultdict(list)
    for span in joined(find_spans(pair[1]), pair[1]):
        theirs[key(span)].append(span)
    return [(span, theirs[key(span)].pop(0)) for span in ours if theirs[key(span)]]

"""Teaching a model to carry slots through, so that protected spans land where the sentence needs them."""

import random
from collections import defaultdict

import regex

from oodnas.data.text import WORD, Pair
from oodnas.text.slots import HOLE, SLOTS, fill_holes, have_slots, with_holes
from oodnas.text.spans import Kind, Span, find_spans, joined, without_overlaps
from oodnas.training.rewriting import TextRewrite

# Few corpora have many placeholders or tags, so aligned words stand in for them in these shares of the pairs.
_WITH_NOUNS, _WITH_MARKS = 0.1, 0.05
_MOST_NOUNS = 3
_SHUFFLED = 0.2  # of the pairs, whose slots come in any order. The later slots would get no practice otherwise

Link = tuple[Span, Span]  # in the source, and in the target


class SlotPractice(TextRewrite):
    """Replaces the spans that both sides have by slots, as translating will."""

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
        """Return aligned words as nouns, or empty marks around one word or after it."""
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


def _shared_spans(pair: Pair) -> list[Link]:
    """Numbers are matched by their digits, since languages write 1,000.5 in different ways."""

    def key(span: Span) -> tuple[Kind, str]:
        return span.kind, regex.sub(r"\D", "", span.text) if span.kind is Kind.NUMBER else span.text

    if not (ours := joined(find_spans(pair[0]), pair[0])):
        return []
    theirs = defaultdict(list)
    for span in joined(find_spans(pair[1]), pair[1]):
        theirs[key(span)].append(span)
    return [(span, theirs[key(span)].pop(0)) for span in ours if theirs[key(span)]]

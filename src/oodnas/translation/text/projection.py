"""Putting a sentence's layout back into its translation.

The model translates the sentence without any markup, which therefore costs no quality. The words inside each pair of
marks are also translated alone, and the pair goes around the stretch of the translation that is most like that.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import accumulate

import regex

from oodnas.corpora.text import UNSPACED
from oodnas.translation.text.slots import ALL_SLOTS, SLOT
from oodnas.translation.text.spans import LETTER, Kind

WORD = regex.compile(rf"{LETTER}+(?:['’-]{LETTER}+)*|[{UNSPACED}]\p{{M}}*|[{ALL_SLOTS}]", regex.VERSION1)
_PUNCTUATION = regex.compile(r"[,:;.!?，：；。！？]*")
_UNSPACED = regex.compile(f"(?<=[{UNSPACED}，。、])(?=[{UNSPACED}])")

# The terms of a stretch's score. A word adds its likeness to the phrase, less `_UNLIKE`. They were chosen with
# `python -m benchmarks.documents MODEL markup` on Multi30k's validation text.
_UNLIKE, _PER_WORD_OF_LENGTH, _PER_SENTENCE_OF_DISTANCE, _SLOT_WEIGHT = 0.3, 0.45, 2.0, 3.0


@dataclass(frozen=True)
class Mark:
    at: int  # in the source sentence
    text: str
    kind: Kind


@dataclass(eq=False)
class Pair:
    """Two marks and the source's text between them. A mark is empty where its partner lies in another sentence."""

    start: int
    end: int
    open: str = ""
    close: str = ""
    pairs: list[Pair] = field(default_factory=list)
    anchors: list[Mark] = field(default_factory=list)

    def descendants(self) -> Iterator[Pair]:
        for pair in self.pairs:
            yield from (pair, *pair.descendants())


def nest(marks: Sequence[Mark], source: str) -> Pair:
    """Return the whole sentence as a pair that holds the others. One with no word inside becomes an anchor."""
    stack = [Pair(0, len(source))]
    for mark in marks:
        if mark.kind is Kind.OPEN:
            stack[-1].pairs.append(Pair(mark.at, len(source), mark.text))
            stack.append(stack[-1].pairs[-1])
        elif mark.kind is Kind.ANCHOR:
            stack[-1].anchors.append(mark)
        elif mark.kind is Kind.CLOSE and len(stack) == 1:
            whole = stack[0]
            whole.pairs, whole.anchors = [Pair(0, mark.at, "", mark.text, whole.pairs, whole.anchors)], []
        elif mark.kind is Kind.CLOSE:
            pair = stack.pop()
            pair.end, pair.close = mark.at, mark.text
            if not WORD.search(source, pair.start, pair.end):
                inside = "".join(anchor.text for anchor in pair.anchors)
                stack[-1].anchors.append(
                    Mark(stack[-1].pairs.pop().start, pair.open + inside + pair.close, Kind.ANCHOR)
                )
    return stack[0]


def phrase_of(pair: Pair, source: str) -> str:
    """Return the whole words that the pair touches."""
    words = [word for word in WORD.finditer(source) if word.start() < pair.end and pair.start < word.end()]
    return source[words[0].start() : words[-1].end()] if words else ""


class Projection:
    """`source` and `translation` have slots. `phrases` holds the translation of each pair's phrase."""

    def __init__(self, source: str, translation: str, phrases: Mapping[str, str]) -> None:
        self.source, self.translation, self.phrases = source, translation, phrases
        self.words = list(WORD.finditer(translation))

    def write(self, marks: Sequence[Mark], fill: Callable[[str], str]) -> str:
        """Return the translation with the marks in it. `fill` replaces the slots in a part of it."""
        if self.translation == self.source:
            placed = list(marks)
        else:
            pairs = self._place(nest(marks, self.source), range(len(self.words)), 0, len(self.translation))
            placed = sorted([*pairs, *self._wraps(marks)], key=lambda mark: mark.at)
        parts, done = [], 0
        for mark in placed:
            parts += [fill(self.translation[done : mark.at]), mark.text]
            done = max(done, mark.at + (mark.kind is Kind.WRAP and self.translation[mark.at : mark.at + 1] == " "))
        return "".join([*parts, fill(self.translation[done:])])

    def _place(self, pair: Pair, words: range, start: int, end: int) -> Iterator[Mark]:
        """Yield the marks of a pair that encloses these `words`, from `start` to `end` of the translation."""
        yield Mark(start, pair.open, Kind.OPEN)
        free, stretches = set(words), {}

        def best(inner: Pair) -> tuple[float, range]:
            return self._best_stretch(inner, words, free)

        # A pair that goes on in another sentence must reach this one's edge, so it chooses first. Then the surest do.
        for inner in sorted(pair.pairs, key=lambda inner: (bool(inner.open and inner.close), -best(inner)[0])):
            stretches[inner] = best(inner)[1]
            free -= set(stretches[inner])
        for inner in sorted(pair.pairs, key=lambda one: (bool(one.open), not one.close, stretches[one].start)):
            yield from self._place(inner, stretches[inner], *self._bounds(inner, stretches[inner], start, end))
        gaps = [start, *(self.words[index].end() for index in words), end]
        for anchor in pair.anchors:
            wanted = start + (end - start) * (anchor.at - pair.start) / max(pair.end - pair.start, 1)
            yield Mark(min(gaps, key=lambda gap: abs(gap - wanted)), anchor.text, Kind.ANCHOR)
        yield Mark(end, pair.close, Kind.CLOSE)

    def _bounds(self, pair: Pair, words: range, start: int, end: int) -> tuple[int, int]:
        if not words:  # none was left for it
            return (end, end) if pair.open else (start, start)
        first, last = self.words[words[0]].start(), self.words[words[-1]].end()
        if _PUNCTUATION.fullmatch(self.source[pair.end - 1]) and (after := _PUNCTUATION.match(self.translation, last)):
            last = min(after.end(), end)
        return first if pair.open else start, last if pair.close else end

    def _best_stretch(self, pair: Pair, words: range, free: set[int]) -> tuple[float, range]:
        phrase = phrase_of(pair, self.source)
        if phrase == phrase_of(Pair(0, len(self.source)), self.source) and free.issuperset(words):
            return float("inf"), words
        grams = _trigrams(phrase) | _trigrams(self.phrases.get(phrase, ""))
        totals = [0.0, *accumulate(self._gain(word[0], phrase, grams) for word in self.words)]
        length = len(WORD.findall(phrase)) * len(self.words) / max(len(WORD.findall(self.source)), 1)
        middle, found = (pair.start + pair.end) / 2 / len(self.source), (float("-inf"), range(words.stop, words.stop))
        for first in words if pair.open else words[:1]:
            for last in range(first, words.stop):
                if last not in free:
                    break
                here = (self.words[first].start() + self.words[last].end()) / 2 / len(self.translation)
                score = totals[last + 1] - totals[first] - _PER_SENTENCE_OF_DISTANCE * abs(here - middle)
                score -= _PER_WORD_OF_LENGTH * abs(last + 1 - first - length)
                if score > found[0] and (pair.close or last == words[-1]):
                    found = score, range(first, last + 1)
        return found

    @staticmethod
    def _gain(word: str, phrase: str, grams: set[str]) -> float:
        if SLOT.match(word):
            return _SLOT_WEIGHT if word in phrase else -_SLOT_WEIGHT
        own = _trigrams(word)
        return len(own & grams) / len(own) - _UNLIKE

    def _wraps(self, marks: Sequence[Mark]) -> Iterator[Mark]:
        """Each line break takes the place of a space, at the same share of the sentence as in the source."""
        text, wraps = self.translation, [mark for mark in marks if mark.kind is Kind.WRAP]
        gaps = sorted(gap.start() for gap in (*regex.finditer(" ", text), *_UNSPACED.finditer(text))) if wraps else []
        for left, wrap in zip(range(len(wraps), 0, -1), wraps, strict=True):
            wanted = wrap.at / len(self.source) * len(text)
            at = min(gaps[: len(gaps) - left + 1] or gaps[:1], key=lambda gap: abs(gap - wanted), default=len(text))
            gaps = [gap for gap in gaps if gap > at]
            yield Mark(at, wrap.text, Kind.WRAP)


def _trigrams(text: str) -> set[str]:
    words = (f" {word} " for word in WORD.findall(text.casefold()))
    return {word[start : start + 3] for word in words for start in range(len(word) - 2)}

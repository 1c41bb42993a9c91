"""Slots: what a model reads and writes in place of protected spans.

A slot is a control character. Every vocabulary can spell one as a single byte piece, and no text needs it.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import regex

from oodnas.corpora.text import UNSPACED
from oodnas.translation.text.spans import LETTER, Kind, Span, find_spans, spliced

# Trained models rely on these.
SLOTS = {
    Kind.NUMBER: "\x01\x02\x03\x04\x05\x06\x07\x08",
    Kind.NOUN: "\x0e\x0f\x10\x11\x12\x13\x14",
    Kind.MARK: "\x15\x16\x17\x18\x19\x1a\x1b",
}
ALL_SLOTS = "".join(SLOTS.values())
SLOT = regex.compile(f"([{ALL_SLOTS}])")
HOLE = "\ufffc"  # where a span was, until it is given a slot

_MARK = regex.compile(f"[{SLOTS[Kind.MARK]}]")
_BESIDE_A_MARK = regex.compile(rf"(?<=[\p{{L}}\p{{M}}])(?={_MARK.pattern})|(?<={_MARK.pattern})(?=\p{{L}})")
_LETTER = regex.compile(LETTER, regex.VERSION1)
_BETWEEN_WORDS = regex.compile(rf"^|$|(?= )|(?=[.!?。！？]$)|(?<=[{UNSPACED}])")


def with_holes(text: str, spans: Iterable[Span]) -> str:
    return "".join(spliced(text, ((span.start, span.end, HOLE) for span in spans)))


def have_slots(spans: Iterable[Span]) -> bool:
    """Return whether one sentence has enough slots for these spans."""
    return all(count <= len(SLOTS[kind]) for kind, count in Counter(span.kind for span in spans).items())


def fill_holes(text: str, slots: Iterable[str]) -> str:
    """Put a slot in each hole. A mark is set apart from its words, so that they keep their usual pieces."""
    first, *others = text.split(HOLE)
    text = first + "".join(slot + rest for slot, rest in zip(slots, others, strict=True))
    return _BESIDE_A_MARK.sub(" ", text) if _MARK.search(text) else text


@dataclass(frozen=True)
class Filling:
    span: Span
    place: float  # in the source, from 0 to 1
    touches: tuple[bool, bool]  # a word, on its left and on its right


class MaskedSentence:
    """A sentence as the model reads it, and the way to put its spans into a translation."""

    def __init__(self, text: str, spans: Sequence[Span]) -> None:
        """`text` has a hole for each of `spans`."""
        free = {kind: iter(slots) for kind, slots in SLOTS.items()}
        holes = [index for index, character in enumerate(text) if character == HOLE] if spans else []
        self.fillings = {
            next(free[span.kind]): Filling(
                span, hole / max(len(text) - 1, 1), (text[:hole][-1:].isalpha(), text[hole + 1 :][:1].isalpha())
            )
            for span, hole in zip(spans, holes, strict=True)
        }
        self.text = fill_holes(text, self.fillings) if spans else text
        self.ordered = "".join(slot for slot, filling in self.fillings.items() if filling.span.keeps_order)
        self.has_numbers = any(span.kind is not Kind.MARK and regex.search(r"\d", span.text) for span in spans)

    def arranged(self, translation: str, find: Callable[[str], Iterable[Span]]) -> str:
        """Return `translation` with every slot in it exactly once, and rightly spaced, whatever the model wrote.

        `find` finds the spans that a model must not write by itself.
        """
        text = self._with_every_slot(self._without_inventions(translation, find))
        spaced = self._spaced(text)
        due = Counter(found.text for filling in self.fillings.values() for found in find_spans(filling.span.text))
        if due and due - Counter(found.text for found in find_spans(self.filled(spaced))):
            apart = " ".join(SLOT.sub(r" \1 ", text).split())  # a span has run into its neighbours
            return spaced if due - Counter(found.text for found in find_spans(self.filled(apart))) else apart
        return spaced

    def filled(self, text: str) -> str:
        return SLOT.sub(lambda slot: self.fillings[slot[0]].span.text, text)

    def _without_inventions(self, text: str, find: Callable[[str], Iterable[Span]]) -> str:
        """Drop repeated and unknown slots, and spans of the model's own, which could repeat or spoil the real ones."""
        parts, seen = SLOT.split(text), set()
        for index, part in enumerate(parts):
            if index % 2:
                parts[index] = part if part in self.fillings and part not in seen else ""
                seen.add(part)
        parts = SLOT.split("".join(parts))
        for index in range(0, len(parts), 2):
            while invented := [s for s in find(parts[index]) if s.kind is not Kind.NUMBER or self.has_numbers]:
                parts[index] = with_holes(parts[index], invented).replace(HOLE, " ")
        return regex.sub(" +", " ", "".join(parts)).strip()

    def _with_every_slot(self, text: str) -> str:
        """Put each missing slot near its place in the source, and restore the order of those that have one."""
        words = text
        for slot, filling in self.fillings.items():
            if slot not in words:
                gaps = (gap.start() for gap in _BETWEEN_WORDS.finditer(text))
                at = min(gaps, key=lambda gap: abs(gap - filling.place * len(text)))
                text = f"{text[:at].rstrip()} {slot}{' ' * (not at)}{text[at:]}".strip()
        slots = iter(self.ordered)
        return SLOT.sub(lambda slot: next(slots) if slot[0] in self.ordered else slot[0], text)

    def _spaced(self, text: str) -> str:
        """Keep the source's spacing between each span and the words beside it."""
        parts = SLOT.split(text)
        for index in range(1, len(parts), 2):
            filling = self.fillings[parts[index]]
            (left, right), before, after = filling.touches, parts[index - 1], parts[index + 1]
            if filling.span.kind is Kind.MARK:
                before, after = before.rstrip(" ") if left else before, after.lstrip(" ") if right else after
            before += " " * bool(not left and _LETTER.match(before[-1:]))
            after = " " * bool(not right and _LETTER.match(after[:1])) + after
            parts[index - 1 : index + 2] = before, parts[index], after
        return "".join(parts)

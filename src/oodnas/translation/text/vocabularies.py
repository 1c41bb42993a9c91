"""How a model is shown a sentence's slots, and how they are found again in its translation."""

from collections.abc import Mapping, Sequence
from itertools import chain, count

import regex

from oodnas.data.tokenizer import Subwords, Tokenizer, tokenize
from oodnas.model.tokens import FIRST_BYTE
from oodnas.translation.text.slots import ALL_SLOTS, SLOT, SLOTS, Filling
from oodnas.translation.text.spans import Kind

Fillings = Mapping[str, Filling]  # the source's, by slot

_PLAIN_NUMBER = regex.compile(r"[0-9]+(?:[-–.,:][0-9]+)*")
_SEPARATOR = "[-–.,:' \u00a0\u202f]?"


class SlotVocabulary:
    """A model's vocabulary, with a token for each slot.

    A model that was not trained on slots gets numbers in their place, since numbers are what it copies best. It is
    shown no marks at all; those are put back by their place in the source.
    """

    def __init__(self, tokenizer: Tokenizer, knows_slots: bool) -> None:
        self.tokenizer = tokenizer
        self.pieces = tokenizer.pieces()
        self.text_pieces = self.pieces[FIRST_BYTE + 256 :]  # without the special and byte pieces
        self.subwords = Tokenizer(tokenizer.model)  # without Moses
        self._space = self.subwords.encode(["\x7f"])[0][0]  # the piece that begins a word with no piece of its own
        self.knows_slots = knows_slots
        self.tokens = {slot: FIRST_BYTE + ord(slot) for slot in ALL_SLOTS}  # those that the model is shown
        if not knows_slots:
            numbers = [token for token, piece in enumerate(self.pieces) if regex.fullmatch("\u2581[0-9]+", piece)]
            most_used_first = chain.from_iterable(zip(SLOTS[Kind.NUMBER], SLOTS[Kind.NOUN], strict=False))
            self.tokens = dict(zip(most_used_first, numbers, strict=False))

    def encode(self, text: str, fillings: Fillings | None = None) -> list[int]:
        if not SLOT.search(text):
            return self.tokenizer.encode([text])[0]
        text = SLOT.sub(lambda slot: slot[0] if slot[0] in self.tokens else " ", text)
        if moses := self.tokenizer.moses:  # it would drop control characters
            text = " ".join(part if SLOT.match(part) else tokenize(part, moses[0]) for part in SLOT.split(text))
        ids: list[int] = []
        for token in self.subwords.encode([text])[0]:
            if not self.knows_slots and (number := self.tokens.get(chr(max(token - FIRST_BYTE, 0)))):
                ids = [*(ids[:-1] if ids[-1:] == [self._space] else ids), number]
            else:
                ids.append(token)
        return ids

    def decode(self, ids: Sequence[int], fillings: Fillings) -> str:
        """A character that the length limit cut short is dropped."""
        if not self.knows_slots:
            spelled = {
                self.tokens[slot]: [self._space, FIRST_BYTE + ord(slot)] for slot in fillings if slot in self.tokens
            }
            ids = [own for token in ids for own in spelled.get(token, [token])]
        return self.tokenizer.decode(ids).replace("\ufffd", "")


class SpelledVocabulary:
    """A pretrained model has no slots. It reads a plain number as it is, and other spans as X1, X2 and so on.

    Such models copy those names well. They are shown no marks, which are put back by their place in the source.
    """

    def __init__(self, subwords: Subwords) -> None:
        self.subwords = subwords
        self.text_pieces = subwords.pieces()

    def encode(self, text: str, fillings: Fillings) -> list[int]:
        spellings = _spellings(fillings)
        return self.subwords.encode([regex.sub(" +", " ", SLOT.sub(lambda slot: spellings.get(slot[0], " "), text))])[0]

    def decode(self, ids: Sequence[int], fillings: Fillings) -> str:
        """A number is known by its digits, since the model may write 1,000.5 as 1.000,5."""
        text = SLOT.sub("", self.subwords.decode(ids))
        for slot, spelling in sorted(_spellings(fillings).items(), key=lambda item: (item[1][0] != "X", -len(item[1]))):
            pattern = spelling if spelling[0] == "X" else _SEPARATOR.join(filter(str.isdigit, spelling))
            text = regex.sub(rf"(?<![0-9]){pattern}(?![0-9])", slot, text, count=1)
        return text


Vocabulary = SlotVocabulary | SpelledVocabulary


def _spellings(fillings: Fillings) -> dict[str, str]:
    spans = {slot: filling.span for slot, filling in fillings.items() if filling.span.kind is not Kind.MARK}
    names = (f"X{number}" for number in count(1))
    return {slot: span.text if _PLAIN_NUMBER.fullmatch(span.text) else next(names) for slot, span in spans.items()}

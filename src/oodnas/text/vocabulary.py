"""A model's vocabulary, with a token for each slot."""

from collections.abc import Collection, Sequence
from itertools import chain

import regex

from oodnas.data.moses import tokenize
from oodnas.data.tokenizer import Tokenizer
from oodnas.text.slots import ALL_SLOTS, SLOT, SLOTS
from oodnas.text.spans import Kind
from oodnas.tokens import FIRST_BYTE


class SlotVocabulary:
    """A model that was not trained on slots gets numbers in their place, since numbers are what it copies best.

    Such a model is shown no marks at all. They are put back by their place in the source.
    """

    def __init__(self, tokenizer: Tokenizer, knows_slots: bool) -> None:
        self.tokenizer = tokenizer
        self.pieces = tokenizer.pieces()
        self.text_pieces = self.pieces[FIRST_BYTE + 256 :]
        self._without_moses = Tokenizer(tokenizer.model)
        self._space = self._without_moses.encode(["\x7f"])[0][
            0
        ]  # the piece that begins a word with no piece of its own
        self.knows_slots = knows_slots
        self.tokens = {slot: FIRST_BYTE + ord(slot) for slot in ALL_SLOTS}  # those that the model is shown
        if not knows_slots:
            numbers = [token for token, piece in enumerate(self.pieces) if regex.fullmatch("\u2581[0-9]+", piece)]
            most_used_first = chain.from_iterable(zip(SLOTS[Kind.NUMBER], SLOTS[Kind.NOUN], strict=False))
            self.tokens = dict(zip(most_used_first, numbers, strict=False))

    def encode(self, text: str) -> list[int]:
        if not SLOT.search(text):
            return self.tokenizer.encode([text])[0]
        text = SLOT.sub(lambda slot: slot[0] if slot[0] in self.tokens else " ", text)
        if moses := self.tokenizer.moses:  # it would drop control characters
            text = " ".join(part if SLOT.match(part) else tokenize(part, moses[0]) for part in SLOT.split(text))
        ids: list[int] = []
        for token in self._without_moses.encode([text])[0]:
            if not self.knows_slots and (number := self.tokens.get(chr(max(token - FIRST_BYTE, 0)))):
                ids = [*(ids[:-1] if ids[-1:] == [self._space] else ids), number]
            else:
                ids.append(token)
        return ids

    def decode(self, ids: Sequence[int], slots: Collection[str]) -> str:
        """`slots` are those of the source. A character that the length limit cut short is dropped."""
        if not self.knows_slots:
            spelled = {
                self.tokens[slot]: [self._space, FIRST_BYTE + ord(slot)] for slot in slots if slot in self.tokens
            }
            ids = [own for token in ids for own in spelled.get(token, [token])]
        return self.tokenizer.decode(ids).replace("\ufffd", "")

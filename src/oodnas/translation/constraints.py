"""What the decoder may write next: whole characters, each slot once, and no digits beside the source's own."""

from collections.abc import Sequence

import numpy as np
import regex
from numpy.typing import NDArray

from oodnas.data.token_store import Indices
from oodnas.model.tokens import FIRST_BYTE
from oodnas.translation.engine import Array, Decoder
from oodnas.translation.text.slots import MaskedSentence
from oodnas.translation.text.vocabularies import SlotVocabulary

_REWARD = 3.0  # nats, for writing a slot that is due

# UTF-8 as a state machine, without control characters and U+FFFD. By state: the bytes that may follow, and the state
# after each. State 0 is between characters.
_UTF_8 = [
    [
        *((0x20, 0x7E, 0), (0xC2, 0xC2, 4), (0xC3, 0xDF, 1), (0xE0, 0xE0, 5), (0xE1, 0xEE, 2), (0xED, 0xED, 6)),
        *((0xEF, 0xEF, 9), (0xF0, 0xF0, 7), (0xF1, 0xF3, 3), (0xF4, 0xF4, 8)),
    ],
    [(0x80, 0xBF, 0)],
    [(0x80, 0xBF, 1)],
    [(0x80, 0xBF, 2)],
    [(0xA0, 0xBF, 0)],
    [(0xA0, 0xBF, 1)],
    [(0x80, 0x9F, 1)],
    [(0x90, 0xBF, 2)],
    [(0x80, 0x8F, 2)],
    [(0x80, 0xBE, 1), (0xBF, 0xBF, 10)],
    [(0x80, 0xBC, 0)],
]
_WITHOUT_DIGITS = len(_UTF_8)  # state 0, in a sentence whose numbers are slots


class TokenRules:
    """The tables that follow from a vocabulary."""

    def __init__(self, vocabulary: SlotVocabulary) -> None:
        size, first_piece = len(vocabulary.pieces), FIRST_BYTE + 256
        self.vocabulary = vocabulary
        self.slot_tokens = np.array(list(vocabulary.tokens.values()), np.int64)
        self.next_state = np.zeros((len(_UTF_8), size), np.int64)
        allowed = np.zeros((len(_UTF_8) + 1, size), bool)
        for state, moves in enumerate(_UTF_8):
            for low, high, following in moves:
                tokens = slice(FIRST_BYTE + low, FIRST_BYTE + high + 1)
                allowed[state, tokens], self.next_state[state, tokens] = True, following
        allowed[0, first_piece:] = ["\ufffd" not in piece for piece in vocabulary.text_pieces]
        allowed[_WITHOUT_DIGITS] = allowed[0]
        allowed[_WITHOUT_DIGITS, first_piece:] &= [not regex.search(r"\d", piece) for piece in vocabulary.text_pieces]
        allowed[_WITHOUT_DIGITS, FIRST_BYTE + ord("0") : FIRST_BYTE + ord("9") + 1] = False
        allowed[[[0], [_WITHOUT_DIGITS]], self.slot_tokens] = True  # `Constraints` decides on those
        self.bans = np.where(allowed, 0, -np.inf).astype(np.float32)


class Constraints:
    """The rules for one batch. A slot that a translation still lacks at its end is put in afterwards."""

    def __init__(self, rules: TokenRules, sentences: Sequence[MaskedSentence], rewarded: bool = True) -> None:
        """A model that follows the offers needs no reward, and would write all the slots first to get it."""
        self.rules, self.reward = rules, _REWARD * rewarded
        slots = list(rules.vocabulary.tokens)
        shape = len(sentences), len(slots)
        self.due = np.array([[slot in one.fillings for slot in slots] for one in sentences], bool).reshape(shape)
        self.has_numbers = np.array([one.has_numbers for one in sentences])
        self.rewards = (self.reward * self.due.sum(1)).astype(np.float32)
        # Where slots are numbers, a sentence that has none may write them as it likes.
        self.is_free = ~(self.has_numbers | self.due.any(1) | rules.vocabulary.knows_slots)
        self._bans: Array = None

    def apply(self, decoder: Decoder, log_probs: Array, tokens: Indices, owners: Indices) -> NDArray[np.bool_]:
        """Change `log_probs` for these hypotheses of the sentences `owners`, and return which of them may end."""
        rules, states = self.rules, np.zeros(len(tokens), np.int64)
        for last in tokens[:, -3:].T:  # an unfinished character began within these
            states = rules.next_state[states, last]
        if self._bans is None:
            self._bans = decoder.from_numpy(rules.bans)
        rows = np.where((states == 0) & self.has_numbers[owners], _WITHOUT_DIGITS, states)
        log_probs += self._bans[decoder.from_numpy(rows)]
        is_open = self.due[owners] & ~(tokens[:, :, None] == rules.slot_tokens).any(1)
        bias = np.where(is_open, self.reward, np.where(self.is_free[owners, None], 0, -np.inf))
        log_probs[:, decoder.from_numpy(rules.slot_tokens)] += decoder.from_numpy(bias.astype(np.float32))
        return np.asarray(states == 0)

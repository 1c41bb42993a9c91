"""Batched beam search over any inference engine, and the rules for what it may write next."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np
import regex
from numpy.typing import NDArray

from oodnas.data.token_store import Indices
from oodnas.model.tokens import BOS, EOS, FIRST_BYTE, NEVER_GENERATED, PAD
from oodnas.translation.text.slots import MaskedSentence
from oodnas.translation.text.vocabularies import SlotVocabulary

Floats = NDArray[np.floating[Any]]
Array = Any  # the engine's array type, on its device. It must support NumPy's indexing and in-place addition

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


class Decoder(Protocol):
    """One batch in the middle of decoding. It starts with one hypothesis for each sentence."""

    def step(self, previous: Indices) -> Array:
        """From each hypothesis's last token, compute its next token's log-probabilities: [hypotheses, vocabulary]."""

    def select(self, hypotheses: Indices, sentences: Indices | None) -> None:
        """Keep these hypotheses of these sentences. `sentences` is None if no sentence is dropped."""

    def top(self, log_probs: Array, count: int) -> tuple[Floats, Indices]:
        """Return the highest values of each row and their indices, in any order."""

    def from_numpy(self, values: NDArray[Any]) -> Array: ...

    def to_numpy(self, values: Array) -> Floats: ...


class TokenRules:
    """Which tokens may come next: only whole characters, and no digits beside the source's own."""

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
    """The rules for one batch, which also allow each slot once. A slot that is still missing is put in afterwards."""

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


class Hypothesis(NamedTuple):
    score: float  # its log-probability, after the penalties
    tokens: list[int]  # without the EOS
    log_prob: float  # the mean of its tokens


def length_limits(source: Any) -> Any:
    """Return the most tokens, EOS included, that each sentence's translation may have."""
    return 2 * (source != PAD).sum(1) + 10


@dataclass(frozen=True)
class Beam:
    """Beam search on raw log-probabilities. The length penalty only ranks the hypotheses that have ended."""

    size: int
    length_penalty: float
    repeat_penalty: float = 0.0  # nats, for each earlier occurrence of the same bigram
    n_best: int = 1
    shortest: int = 1  # tokens

    def search(
        self, decoder: Decoder, source: Indices, limits: Indices | None = None, constraints: Constraints | None = None
    ) -> list[list[Hypothesis]]:
        """Return each sentence's `n_best` translations, the best first. They do not depend on the batch."""
        limits = length_limits(source) if limits is None else limits
        rewards = constraints.rewards if constraints else np.zeros(len(source), np.float32)
        results: list[list[Hypothesis]] = [[] for _ in source]

        # All of these shrink as sentences finish.
        sentences = np.arange(len(source))
        to_beat = np.full(len(source), -np.inf)  # the score of the last of the n best
        finished = np.zeros_like(sentences)
        scores = -rewards[:, None]  # subtract all slot bonuses now, so placing every slot gives the true score
        tokens = np.full((len(source), 1), BOS)

        while len(sentences):
            length, held, limit = tokens.shape[1], scores.shape[1], limits[sentences]
            owners, at_limit = sentences.repeat(held), length >= limit
            log_probs = decoder.step(tokens[:, -1])
            if self.repeat_penalty:
                self._penalise_repeats(decoder, log_probs, tokens, source[owners])
            ending = decoder.to_numpy(log_probs[:, EOS]).reshape(-1, held) + scores
            may_end = np.full(ending.shape, length > self.shortest)
            log_probs[:, [*NEVER_GENERATED, EOS]] = -np.inf
            if constraints:
                may_end &= constraints.apply(decoder, log_probs, tokens, owners).reshape(-1, held) | at_limit[:, None]
            ending[~may_end] = -np.inf
            scores, parents, words = self._best_extensions(decoder, log_probs, scores)

            # A hypothesis ends if EOS ranks among the beam's best extensions, or if it has reached the length limit.
            cutoff = np.sort(np.hstack([scores, ending]))[:, [-scores.shape[1]]]
            ends = np.isfinite(ending) & ((ending >= cutoff) | at_limit[:, None])
            finished += ends.sum(1)
            for row, place in zip(*ends.nonzero(), strict=True):
                best, total, own = results[sentences[row]], ending[row, place], tokens[row * held + place, 1:]
                best.append(Hypothesis(float(total / self._penalty(length)), own.tolist(), float(total / length)))
                best[:] = sorted(best, key=lambda hypothesis: -hypothesis.score)[: self.n_best]
                to_beat[row] = best[-1].score if len(best) == self.n_best else -np.inf

            # Stop when no open hypothesis can win, or when `size` have ended and no open one scores higher.
            hopeless = to_beat >= np.minimum(scores[:, 0] + rewards[sentences], 0) / self._penalty(limit)
            settled = (finished >= self.size) & (to_beat >= scores[:, 0] / self._penalty(length))
            open_rows = np.flatnonzero(~(at_limit | hopeless | settled))
            hypotheses = (parents[open_rows] + held * open_rows[:, None]).ravel()
            decoder.select(hypotheses, open_rows if len(open_rows) < len(sentences) else None)
            tokens = np.hstack([tokens[hypotheses], words[open_rows].reshape(-1, 1)])
            sentences, finished = sentences[open_rows], finished[open_rows]
            to_beat, scores = to_beat[open_rows], scores[open_rows]
        return results

    def _penalty(self, length: Any) -> Any:
        """Wu et al.'s (2016) length penalty."""
        return ((5 + length) / 6) ** self.length_penalty

    def _penalise_repeats(self, decoder: Decoder, log_probs: Array, tokens: Indices, source: Indices) -> None:
        """Penalise a token for each time it has already followed the last token, beyond the source's own repeats."""
        size = log_probs.shape[1]

        def followers(text: Indices) -> Indices:
            """Return the tokens that follow the last token in `text`, as sorted indices into flat `log_probs`."""
            rows, places = (text[:, :-1] == tokens[:, -1:]).nonzero()
            return np.sort(rows * size + text[rows, places + 1])

        (written, counts), theirs = np.unique(followers(tokens), return_counts=True), followers(source)
        in_source = theirs.searchsorted(written, "right") - theirs.searchsorted(written, "left")
        charges = self.repeat_penalty * np.maximum(counts - np.maximum(in_source - 1, 0), 0)
        rows, words = map(decoder.from_numpy, np.divmod(written, size))
        log_probs[rows, words] -= decoder.from_numpy(charges.astype(np.float32))

    def _best_extensions(self, decoder: Decoder, log_probs: Array, scores: Floats) -> tuple[Floats, Indices, Indices]:
        """Return the next beam's scores, which hypothesis each extends, and by which word. All [sentences, beam]."""
        width = min(self.size, log_probs.shape[1])
        word_scores, words = decoder.top(log_probs, width)
        totals = (word_scores + scores.reshape(-1, 1)).reshape(len(scores), -1)
        picks = np.argsort(-totals, kind="stable")[:, : self.size]
        words = np.take_along_axis(words.reshape(len(scores), -1), picks, 1)
        return np.take_along_axis(totals, picks, 1), picks // width, words

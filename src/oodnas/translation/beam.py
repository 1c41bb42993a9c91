"""Batched beam search, over any architecture and any inference engine."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from oodnas.data.token_store import Indices
from oodnas.model.tokens import BOS, EOS, NEVER_GENERATED, PAD
from oodnas.translation.constraints import Constraints
from oodnas.translation.engine import Array, Decoder, Floats


class Hypothesis(NamedTuple):
    score: float  # its log-probability, after the penalties
    tokens: list[int]  # without the EOS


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
                best, score = results[sentences[row]], float(ending[row, place] / self._penalty(length))
                best.append(Hypothesis(score, tokens[row * held + place, 1:].tolist()))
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

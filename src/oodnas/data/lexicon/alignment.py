"""Word alignment: a hidden Markov model in each direction, trained to agree with the other (Liang et al., 2006)."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from oodnas.data.token_store import Indices, Sentences

Floats = NDArray[np.float32]

_DIAGONAL_ROUNDS, _MARKOV_ROUNDS = 3, 1
_TENSION = 4.0  # how strongly the first rounds prefer links near the diagonal
_UNALIGNED = 0.15  # the prior probability that a word has no translation
_STEM = 4  # characters. Words that begin alike share their evidence
_STEM_WEIGHT = 2.0  # in occurrences
_SAME_STEM = 20.0  # how much likelier a link starts out between words that begin alike, such as names
_BATCH_CELLS = 2**17


@dataclass(frozen=True)
class Side:
    """One language's sentences, as the ids of their words. Id 0 is padding."""

    sentences: Sentences
    words: list[str]

    @classmethod
    def of(cls, sentences: Sequence[Sequence[str]]) -> "Side":
        ids = {"": 0}
        return cls(Sentences.from_lists([[ids.setdefault(w, len(ids)) for w in one] for one in sentences]), list(ids))


@dataclass(frozen=True)
class Links:
    """Some pairs' posteriors, [pairs, source length, target length]: that a word is the other's origin."""

    rows: Indices
    forward: Floats  # sums to at most 1 for each target word
    backward: Floats  # and this for each source word


def align(source: Side, target: Side) -> Iterator[Links]:
    """Yield every pair's links, in batches. Memory grows with the sum of the products of the pairs' lengths."""
    batches = list(_batches(source.sentences, target.sentences))
    padded = [(source.sentences.padded(rows), target.sentences.padded(rows)) for rows in batches]
    keys = np.concatenate([(ours[:, :, None] * len(target.words) + theirs[:, None]).ravel() for ours, theirs in padded])
    keys, cells = np.unique(keys, return_inverse=True)
    model = _Tables(source, target, *np.divmod(keys, len(target.words)))
    ends = np.cumsum([ours.size * theirs.shape[1] for ours, theirs in padded])
    agreed = np.empty(len(cells), np.float32)
    for done in range(rounds := _DIAGONAL_ROUNDS + _MARKOV_ROUNDS + 1):
        posterior = _near_the_diagonal if done < _DIAGONAL_ROUNDS else _under_a_markov_chain
        for rows, (ours, theirs), own, out in zip(
            batches, padded, np.split(cells, ends), np.split(agreed, ends), strict=False
        ):
            given = model.probabilities.take(own, 0).reshape(*ours.shape, -1, 2)
            forward = posterior(given[..., 0], ours > 0, model.shares[1][theirs])
            backward = posterior(given[..., 1].swapaxes(1, 2), theirs > 0, model.shares[0][ours]).swapaxes(1, 2)
            if done == rounds - 1:
                yield Links(rows, forward, backward)
            out[:] = np.sqrt(forward * backward).ravel()
        if done < rounds - 1:
            model.estimate(np.bincount(cells, agreed))


class _Tables:
    """Each word pair's probability in both directions, smoothed by that of the words' stems."""

    def __init__(self, source: Side, target: Side, *words: Indices) -> None:
        self.words = words
        counts = [np.bincount(side.sentences.tokens) for side in (source, target)]
        self.shares = [(own / own.sum()).astype(np.float32) for own in counts]
        names: dict[str, int] = {}
        stems = [np.array([names.setdefault(w[:_STEM], len(names)) for w in side.words]) for side in (source, target)]
        self.stems = [stems[side][words[side]] for side in (0, 1)]
        self.stem_pairs = np.unique(self.stems[0] * len(names) + self.stems[1], return_inverse=True)[1]
        of_stem = [counts[side] / np.bincount(stems[side], counts[side])[stems[side]].clip(1) for side in (0, 1)]
        self.of_stem = [of_stem[side][words[side]].astype(np.float32) for side in (0, 1)]
        self.is_real = (words[0] > 0) & (words[1] > 0)
        start = self.is_real * (1 + _SAME_STEM * (self.stems[0] == self.stems[1]))
        self.probabilities = np.stack([start / len(side.words) for side in (target, source)], 1, dtype=np.float32)

    def estimate(self, counts: NDArray[Any]) -> None:
        of_stems = np.bincount(self.stem_pairs, counts)[self.stem_pairs]
        for side in (0, 1):
            words, stems = self.words[side], self.stems[side]
            prior = of_stems / (np.bincount(stems, counts) + 0.1)[stems] * self.of_stem[1 - side]
            smoothed = (counts + _STEM_WEIGHT * prior) / (np.bincount(words, counts) + _STEM_WEIGHT)[words]
            self.probabilities[:, side] = (smoothed + 1e-12) * self.is_real


def _batches(source: Sentences, target: Sentences) -> Iterator[Indices]:
    lengths = np.diff(source.offsets), np.diff(target.offsets)
    order = np.lexsort((lengths[1], lengths[0] // 2))
    for band in np.split(order, np.flatnonzero(np.diff(lengths[0][order] // 2)) + 1):
        cells = int(lengths[0][band] @ lengths[1][band])
        yield from np.array_split(band, min(max(cells // _BATCH_CELLS, 2), len(band)))


def _near_the_diagonal(emissions: Floats, is_word: NDArray[np.bool_], shares: Floats) -> Floats:
    """IBM model 2's posterior, [pairs, origins, words]. `shares`, the words' frequencies, is zero at padding."""
    ours, theirs = (
        ((real.cumsum(1) - 0.5) / real.sum(1)[:, None]).astype(np.float32) for real in (is_word, shares > 0)
    )
    prior = np.exp(-_TENSION * abs(ours[:, :, None] - theirs[:, None])) * is_word[:, :, None]
    joint = emissions * prior * ((1 - _UNALIGNED) / prior.sum(1, keepdims=True))
    return np.asarray(joint / (joint.sum(1, keepdims=True) + _UNALIGNED * shares[:, None] + 1e-30))


def _under_a_markov_chain(emissions: Floats, is_word: NDArray[np.bool_], shares: Floats) -> Floats:
    """The same by the forward-backward algorithm. An unaligned word leaves the chain where it is."""
    pairs, origins, words = emissions.shape
    jumps = np.arange(origins) - np.arange(-1, origins)[:, None]
    moves = (0.4 * (jumps == 1) + 0.15 * 0.65 ** abs(jumps - 1) + 0.002).astype(np.float32)
    first, moves = moves[0], moves[1:]
    linked = np.ascontiguousarray(emissions.transpose(2, 0, 1)) * (1 - _UNALIGNED)
    stays = np.where(shares > 0, _UNALIGNED * shares, 1).T[:, :, None]
    posterior, totals = np.empty_like(linked), np.empty((words, pairs, 1), np.float32)
    state = np.zeros((pairs, origins), np.float32)
    state[:, 0] = 1
    for word in range(words):
        posterior[word] = (state @ moves if word else first) * linked[word]
        state = posterior[word] + state * stays[word]
        totals[word] = state.sum(1, keepdims=True)
        state /= totals[word]
    future = np.ones_like(state)
    for word in reversed(range(words)):
        future /= totals[word]
        posterior[word] *= future
        future = (future * linked[word]) @ moves.T + future * stays[word]
    return posterior.transpose(1, 2, 0)

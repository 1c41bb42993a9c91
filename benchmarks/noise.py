"""Hiding a clean corpus among the kinds of noise that mined text has."""

import random
from collections.abc import Sequence

from oodnas.corpora.text import Pair

KINDS = ("repeated", "shuffled", "language", "fragment")


def noise(kind: str, good: Sequence[Pair], foreign: Sequence[Pair], rng: random.Random) -> Pair:
    """`foreign` holds true translations from the same source language into another."""
    row = rng.randrange(len(good))
    source, target = good[row]
    if kind == "repeated":
        return source, good[(row + 1 + rng.randrange(399)) % 400][1]
    if kind == "shuffled":
        return source, good[(row + rng.randrange(1, len(good))) % len(good)][1]
    if kind == "neighbour":
        return source, good[(row + rng.choice([-2, -1, 1, 2])) % len(good)][1]
    if kind == "language":
        return rng.choice([rng.choice(foreign), (source, rng.choice(foreign)[1]), (source, rng.choice(good)[0])])
    words = (sides := [source, target])[side := rng.randrange(2)].split()
    sides[side] = " ".join(words[: max(round(len(words) * rng.uniform(0.1, 0.5)), 1)])
    return sides[0], sides[1]


def hidden(
    good: Sequence[Pair], foreign: Sequence[Pair], times: float = 4, kinds: Sequence[str] = KINDS
) -> dict[Pair, str]:
    """Return the good pairs and about `times` as many bad ones, shuffled, each with its kind."""
    rng = random.Random(0)
    bad = {noise(kind, good, foreign, rng): kind for kind in rng.choices(kinds, k=round(times * len(good)))}
    labelled = list((bad | dict.fromkeys(good, "good")).items())
    return dict(rng.sample(labelled, len(labelled)))

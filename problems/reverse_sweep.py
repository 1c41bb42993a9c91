"""The indirect part of an upper level's gradient (equations 9-13), summed over the chains of levels below it.

A chain is one route by which the upper level's variables affect its loss through lower levels. Betty finds the chains,
and would backpropagate once for each. Here one sweep from the top down covers them all: each lower level sums the
gradients that it has received, and passes the result to the levels that it depends on.
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise
from typing import TYPE_CHECKING

from oodnas.problems import vectors
from oodnas.training.passes import Vector

if TYPE_CHECKING:
    from oodnas.problems.level import Level

Chain = Sequence["Level"]  # in Betty's order: the upper level, the lower ones downwards, then the upper again


def reverse_sweep(upper: Level, chains: Sequence[Chain], partials: dict[Level, Vector]) -> Vector:
    """Return the sum of the indirect gradients, or an empty list if every chain has a constant level.

    `partials` has the gradient of `upper`'s loss for each lower level's variables. It is emptied, to free memory.
    """
    lower = levels_on(chains, upper.program)
    edges = {edge for chain in _active(chains) for edge in pairwise(chain)}
    reached = {level: partials.pop(level) for level in lower if (upper, level) in edges}
    for level in lower:
        assert level.hypergradient
        inputs = [other for other in upper.program if (level, other) in edges]
        pulled = level.hypergradient.pull_back(level, reached.pop(level), variables_of(inputs))
        for other, part in split_by_level(pulled, inputs).items():
            reached[other] = vectors.add(reached[other], part) if other in reached else part
    if upper not in reached:
        return []
    assert lower[0].hypergradient
    every = lower[0].hypergradient.settings.every  # scaling by it makes up for the skipped rounds
    return reached[upper] if every == 1 else vectors.scale(reached[upper], every)


def levels_on(chains: Sequence[Chain], program: Sequence[Level]) -> list[Level]:
    """Return the levels that `chains` differentiate through, from the top down."""
    passed = {level for chain in _active(chains) for level in chain[1:-1]}
    return [level for level in reversed(program) if level in passed]


def variables_of(levels: Sequence[Level]) -> Vector:
    return [variable for level in levels for variable in level.trainable_parameters()]


def split_by_level(vector: Vector, levels: Sequence[Level]) -> dict[Level, Vector]:
    parts = iter(vector)
    return {level: [next(parts) for _ in level.trainable_parameters()] for level in levels}


def _active(chains: Sequence[Chain]) -> list[Chain]:
    """Return the chains that carry a gradient in this round: those in which no level is treated as constant."""
    return [chain for chain in chains if all(level.is_differentiated for level in chain[1:-1])]

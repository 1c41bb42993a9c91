"""Hypergradients that differentiate the lower level's last step (equations 7-13)."""

import torch

from oodnas.problems import vectors
from oodnas.problems.level import Level
from oodnas.problems.vectors import Vector
from oodnas.settings import HypergradientSettings


class FiniteDifference:
    """Equations 12-13, with the second derivative taken as a central difference of first ones."""

    def __init__(self, settings: HypergradientSettings) -> None:
        self.settings = settings

    def pull_back(self, level: Level, vector: Vector, inputs: Vector) -> Vector:
        step = level.history[-1]
        size = vectors.norm(vector).clamp_min(torch.finfo(vector[0].dtype).tiny ** 0.5)
        offset = vectors.scale(vector, self.settings.radius / size)
        sides = []
        for move in (vectors.add, vectors.subtract):
            with level.placed_at(move(step.start, offset)):
                sides.append(vectors.gradient(level.replay(step, inputs), inputs))
        return vectors.scale(vectors.subtract(*sides), -step.lr * size / (2 * self.settings.radius))

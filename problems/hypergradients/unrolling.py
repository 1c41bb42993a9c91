"""Hypergradients that differentiate the lower level's last steps, taken as plain gradient descent (equations 7-13)."""

import torch

from oodnas.problems import vectors
from oodnas.problems.level import Hypergradient, Level
from oodnas.problems.replay import Step
from oodnas.training.passes import Vector


def central_difference(level: Level, step: Step, direction: Vector, inputs: Vector, radius: float) -> Vector:
    """Estimate how the step's gradient for `inputs` changes as the level's variables move along `direction`."""
    size = vectors.norm(direction).clamp_min(torch.finfo(direction[0].dtype).tiny ** 0.5)
    sides = []
    for sign in (1, -1):
        with level.placed_at(vectors.add(step.start, vectors.scale(direction, sign * radius / size))):
            sides.append(level.gradient_again(step, inputs))
    return vectors.scale(vectors.subtract(*sides), size / (2 * radius))


class Unrolling(Hypergradient):
    def second_derivative(self, level: Level, step: Step, direction: Vector, inputs: Vector) -> Vector:
        """Dot `direction` with the gradient that `step` descended, and return the gradient of that for `inputs`."""
        raise NotImplementedError

    def pull_back(self, level: Level, vector: Vector, inputs: Vector) -> Vector:
        total: Vector = []
        for step in reversed(level.history):
            # Earlier steps reach the result through the variables that this one started from.
            own = [] if step is level.history[0] else level.trainable_parameters()
            product = vectors.scale(self.second_derivative(level, step, vector, inputs + own), -step.lr)
            total = vectors.add(total, product[: len(inputs)]) if total else product[: len(inputs)]
            if own:
                vector = vectors.add(vector, product[len(inputs) :])
        return total


class FiniteDifference(Unrolling):
    """`darts`: needs only first derivatives."""

    def second_derivative(self, level: Level, step: Step, direction: Vector, inputs: Vector) -> Vector:
        return central_difference(level, step, direction, inputs, self.settings.radius)


class Autograd(Unrolling):
    """`unrolled`: exact."""

    def second_derivative(self, level: Level, step: Step, direction: Vector, inputs: Vector) -> Vector:
        with level.placed_at(step.start):
            return level.hessian_vector_product(step, direction, inputs)

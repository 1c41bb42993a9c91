"""Hypergradients that take the lower level as converged, and apply the implicit function theorem."""

from collections.abc import Callable

import torch

from oodnas.problems import vectors
from oodnas.problems.level import Hypergradient, Level
from oodnas.training.passes import Vector

HessianProduct = Callable[[Vector], Vector]


class Implicit(Hypergradient):
    def solve(self, hessian: HessianProduct, vector: Vector, lr: float) -> Vector:
        """Approximate the inverse Hessian times `vector`."""
        raise NotImplementedError

    def pull_back(self, level: Level, vector: Vector, inputs: Vector) -> Vector:
        step, own = level.history[-1], level.trainable_parameters()

        def damped_hessian(direction: Vector) -> Vector:
            return vectors.add(
                level.hessian_vector_product(step, direction, own), vectors.scale(direction, self.settings.damping)
            )

        return vectors.scale(
            level.hessian_vector_product(step, self.solve(damped_hessian, vector, step.lr), inputs), -1.0
        )


class NeumannSeries(Implicit):
    """H^-1 = a * sum_k (I - a * H)^k. It converges where H's eigenvalues lie between 0 and 2 / a."""

    def solve(self, hessian: HessianProduct, vector: Vector, lr: float) -> Vector:
        size = self.settings.neumann_step or lr
        total = term = vector
        for _ in range(self.settings.iterations):
            term = vectors.subtract(term, vectors.scale(hessian(term), size))
            total = vectors.add(total, term)
        return vectors.scale(total, size)


class ConjugateGradient(Implicit):
    """Stops at the first direction that curves downwards. If that is `vector` itself, takes one gradient step."""

    def solve(self, hessian: HessianProduct, vector: Vector, lr: float) -> Vector:
        solution, residual, direction = vectors.scale(vector, 0.0), vector, vector
        squared = vectors.dot(residual, residual)
        going = torch.ones_like(squared, dtype=torch.bool)  # a tensor, so that no iteration waits for the device
        for iteration in range(self.settings.iterations):
            product = hessian(direction)
            curvature = vectors.dot(direction, product)
            going &= curvature > 0
            size = (squared / curvature).where(going, 0 if iteration else lr)
            solution = vectors.add(solution, vectors.scale(direction, size))
            residual = vectors.subtract(residual, vectors.scale(product, size))
            previous, squared = squared, vectors.dot(residual, residual)
            direction = vectors.add(residual, vectors.scale(direction, (squared / previous).where(going, 0)))
        return solution

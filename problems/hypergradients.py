"""Hypergradients: ways to differentiate through a lower level. Register a new one in `HYPERGRADIENTS`."""

from collections.abc import Callable

import torch
from torch import Tensor

from oodnas.config.settings import HypergradientSettings
from oodnas.plugins import Registry
from oodnas.problems import vectors
from oodnas.problems.level import Hypergradient, Level
from oodnas.problems.replay import Step
from oodnas.training.optimizers import muon_sensitivity
from oodnas.training.passes import Vector

HessianProduct = Callable[[Vector], Vector]


class Unrolling(Hypergradient):
    """Differentiates the lower level's last steps, taken as plain gradient descent (equations 7-13)."""

    def second_derivative(self, level: Level, step: Step, direction: Vector, inputs: Vector) -> Vector:
        """Dot `direction` with the gradient that `step` descended, and return the gradient of that for `inputs`."""
        raise NotImplementedError

    def pull_back(self, level: Level, vector: Vector, inputs: Vector) -> Vector:
        total: Vector = []
        for step in reversed(level.history):
            # Earlier steps affect the result through the variables that this step started from.
            own = [] if step is level.history[0] else level.trainable_parameters()
            product = vectors.scale(self.second_derivative(level, step, vector, inputs + own), -step.lr)
            total = vectors.add(total, product[: len(inputs)]) if total else product[: len(inputs)]
            if own:
                vector = vectors.add(vector, product[len(inputs) :])
        return total


class FiniteDifference(Unrolling):
    """`darts`: estimates the second derivative by a finite difference, so it needs only first derivatives."""

    def second_derivative(self, level: Level, step: Step, direction: Vector, inputs: Vector) -> Vector:
        return central_difference(level, step, direction, inputs, self.settings.radius)


class Autograd(Unrolling):
    """`unrolled`: computes the second derivative exactly, with autograd."""

    def second_derivative(self, level: Level, step: Step, direction: Vector, inputs: Vector) -> Vector:
        with level.placed_at(step.start):
            return level.hessian_vector_product(step, direction, inputs)


def central_difference(level: Level, step: Step, direction: Vector, inputs: Vector, radius: float) -> Vector:
    """Estimate how the step's gradient for `inputs` changes as the level's variables move along `direction`."""
    size = vectors.norm(direction).clamp_min(torch.finfo(direction[0].dtype).tiny ** 0.5)
    sides = []
    for sign in (1, -1):
        with level.placed_at(vectors.add(step.start, vectors.scale(direction, sign * radius / size))):
            sides.append(level.gradient_again(step, inputs))
    return vectors.scale(vectors.subtract(*sides), size / (2 * radius))


class Sama(Hypergradient):
    """SAMA (Choe et al., 2023): a finite difference of the last update that the optimiser really made."""

    needs_gradient = True

    def pull_back(self, level: Level, vector: Vector, inputs: Vector) -> Vector:
        step, group = level.history[-1], level.optimizer.param_groups[0]
        if "betas" in group:  # under plain gradient descent the sensitivity is 1
            vector = [
                part * muon_sensitivity(state["momentum"])
                if "momentum" in state
                else part * adam_sensitivity(gradient, state, group["betas"], group["eps"])
                for part, gradient, state in zip(vector, level.last_gradient, level.optimizer_state(), strict=True)
            ]
        return vectors.scale(central_difference(level, step, vector, inputs, self.settings.radius), -step.lr)


def adam_sensitivity(gradient: Tensor, state: dict[str, Tensor], betas: tuple[float, float], epsilon: float) -> Tensor:
    """The derivative of Adam's last update, before its learning rate, with respect to that step's gradient."""
    if not state:
        return torch.zeros_like(gradient)
    first, second = betas
    count = torch.as_tensor(state["step"], dtype=gradient.dtype)
    first_debias, second_debias = 1 - first**count, 1 - second**count
    mean, spread = state["exp_avg"] / first_debias, (state["exp_avg_sq"] / second_debias).sqrt()
    through_mean = (1 - first) / first_debias / (spread + epsilon)
    through_spread = (
        (mean / (spread + epsilon)) * (gradient / spread) * (1 - second) / second_debias / (spread + epsilon)
    )
    # Where the gradient has always been zero, the derivative is 1 / epsilon, which would swamp all other entries.
    return (through_mean - through_spread).where(spread > epsilon, 0)


class Implicit(Hypergradient):
    """Assumes that the lower level has converged, and applies the implicit function theorem."""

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
    """Conjugate gradients, stopped at non-positive curvature. If that comes at once, it takes one gradient step."""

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


HYPERGRADIENTS: Registry[Callable[[HypergradientSettings], Hypergradient | None]] = Registry(
    "hypergradient",
    {
        "darts": FiniteDifference,
        "first_order": lambda _: None,
        "unrolled": Autograd,
        "sama": Sama,
        "neumann": NeumannSeries,
        "cg": ConjugateGradient,
    },
)


def build_hypergradients(settings: HypergradientSettings) -> dict[str, Hypergradient | None]:
    """Return each lower level's hypergradient, by the level's name."""
    return {
        level: HYPERGRADIENTS.find(name, f"hypergradient.{'name' if name == settings.name else level}")(settings)
        for level, name in settings.names().items()
    }

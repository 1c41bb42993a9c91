"""SAMA (Choe et al. 2023): a finite difference of the update that the optimiser really made."""

import torch
from torch import Tensor

from oodnas.problems import vectors
from oodnas.problems.hypergradients.unrolling import central_difference
from oodnas.problems.level import Hypergradient, Level
from oodnas.training.muon import muon_sensitivity
from oodnas.training.passes import Vector


class Sama(Hypergradient):
    """Differentiates the last step alone, however many the level took."""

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
    # Where no gradient has ever come, the derivative is 1 / epsilon, which would drown every other direction.
    return (through_mean - through_spread).where(spread > epsilon, 0)

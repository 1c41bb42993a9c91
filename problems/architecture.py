"""Level III (equation 5): the architecture A learns to translate the perturbed text."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

import torch
from torch import Tensor, nn

from oodnas.data.batching import Batch, BatchStream
from oodnas.model.seq2seq import Mixture
from oodnas.problems import vectors
from oodnas.problems.level import Level
from oodnas.search.diagnostics import Shift
from oodnas.search.selection import ArchitectureWeights
from oodnas.training.passes import Metrics

if TYPE_CHECKING:
    from oodnas.problems.perturbation import PerturbationProblem
    from oodnas.problems.weight import WeightProblem


class ArchitectureProblem(Level):
    """Learns `module`: the architecture weights, or under appendix H's No-NAS the model's own weights.

    Without `batches` of its own, it takes the batch that level II has just perturbed.
    """

    weights: WeightProblem
    perturbation: PerturbationProblem

    def __init__(
        self,
        module: nn.Module,
        optimizer: torch.optim.Optimizer,
        rate: Callable[[int], float],
        shift: Shift | None,
        batches: BatchStream | None = None,
    ) -> None:
        super().__init__("architecture", module, optimizer, rate)
        self.shift = shift
        self.batches = batches

    def mixture(self) -> Mixture | None:
        return self.module.mixture() if isinstance(self.module, ArchitectureWeights) else None

    def get_batch(self) -> Batch:
        batch: Batch = next(self.batches) if self.batches else self.perturbation.cur_batch
        return batch

    def training_step(self, batch: Batch) -> Metrics:
        loss = self.weights.translation_loss(batch, self.shift(batch) if self.shift else None)
        return {"loss": loss.smoothed, "nll": loss.nll}


class SharedPassArchitectureProblem(ArchitectureProblem):
    """Takes its gradient from level II's pass, so at delta before that level's step. The distance has no A in it."""

    def get_loss(self, batch: Batch) -> tuple[Tensor, Metrics]:
        below = self.perturbation
        self.optimizer.param_groups[0]["lr"] = self.rate(self.count)
        self.partials = {self: vectors.scale(below.partials.pop(self), below.sign)}
        loss = below.sign * (below.metrics["loss"] + below.trade_off * below.metrics.get("distance", 0.0))
        self.metrics = {"loss": loss, "nll": below.metrics["nll"]}
        return loss, self.metrics

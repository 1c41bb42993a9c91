"""Level III (equation 5): the architecture A learns to translate the perturbed text."""

from __future__ import annotations

from typing import TYPE_CHECKING

from torch import Tensor

from oodnas.data.batching import Batch, BatchStream
from oodnas.model.stack import Mixture
from oodnas.problems import vectors
from oodnas.problems.level import Level
from oodnas.search.diagnostics import Shift
from oodnas.search.selection import ArchitectureWeights
from oodnas.settings import SearchSettings
from oodnas.training.optimizers import adam
from oodnas.training.passes import Metrics
from oodnas.training.update import set_rate

if TYPE_CHECKING:
    from oodnas.problems.perturbation import PerturbationProblem
    from oodnas.problems.weight import WeightProblem


class TopLevel(Level):
    """Minimises the translation loss under `shift`. Without `batches`, it takes the batch that level II perturbed."""

    weights: WeightProblem
    perturbation: PerturbationProblem
    shift: Shift | None

    def mixture(self) -> Mixture | None:
        """Return the weights of the supernet's candidates, if the model is a supernet."""
        return None

    def present_choice(self) -> Mixture | None:
        """Return the mixture that stands for the search's state, under which it is described."""
        return self.mixture()

    def get_batch(self) -> Batch:
        batch: Batch = next(self.batches) if self.batches else self.perturbation.cur_batch
        return batch

    def training_step(self, batch: Batch) -> Metrics:
        loss = self.weights.translation_loss(batch, self.shift(batch) if self.shift else None)
        return {"loss": loss.smoothed, "nll": loss.nll}


class ArchitectureProblem(TopLevel):
    module: ArchitectureWeights

    def __init__(
        self,
        alphas: ArchitectureWeights,
        search: SearchSettings,
        shift: Shift | None,
        batches: BatchStream | None = None,
    ) -> None:
        optimizer = adam(alphas.parameters(), search.architecture_decay)
        super().__init__("architecture", alphas, optimizer, lambda _: search.architecture_lr)
        self.shift = shift
        self.batches = batches

    def mixture(self) -> Mixture:
        return self.module.mixture()


class SharedPassArchitectureProblem(ArchitectureProblem):
    """Takes its gradient from level II's pass, and so at delta before that level's step. A is not in the distance."""

    def initialize(self) -> None:
        super().initialize()
        self.perturbation.pass_sharers = [self]

    def get_loss(self, batch: Batch) -> tuple[Tensor, Metrics]:
        below = self.perturbation
        set_rate(self.optimizer, self.rate(self.count))
        self.partials = {self: vectors.scale(below.partials.pop(self), below.sign)}
        loss = below.sign * (below.metrics["loss"] + below.trade_off * below.metrics.get("distance", 0.0))
        self.metrics = {"loss": loss, "nll": below.metrics["nll"]}
        return loss, self.metrics


class NoNasProblem(TopLevel):
    """Learns the model's own weights on the perturbed text, with level I's optimiser and rate."""

    def __init__(self, weights: WeightProblem, shift: Shift) -> None:
        super().__init__("architecture", weights.module, weights.optimizer, lambda _: weights.rate(weights.count))
        self.shift = shift
        self.clip_norm = weights.trainer.schedule.clip_norm

"""Level III (equation 5): the architecture A learns to translate the perturbed text."""

from __future__ import annotations

from typing import TYPE_CHECKING

from oodnas.data.batching import Batch
from oodnas.model.seq2seq import Mixture
from oodnas.problems.level import Level, Metrics
from oodnas.search.selection import ArchitectureWeights
from oodnas.settings import SearchSettings
from oodnas.training.optimizers import adam

if TYPE_CHECKING:
    from oodnas.problems.perturbation import PerturbationProblem
    from oodnas.problems.weight import WeightProblem


class ArchitectureProblem(Level):
    module: ArchitectureWeights
    weights: WeightProblem
    perturbation: PerturbationProblem

    def __init__(self, alphas: ArchitectureWeights, search: SearchSettings) -> None:
        optimizer = adam(alphas.parameters(), search.architecture_decay)
        super().__init__("architecture", alphas, optimizer, lambda _: search.architecture_lr)

    def mixture(self) -> Mixture:
        return self.module.mixture()

    def get_batch(self) -> Batch:
        batch: Batch = self.perturbation.cur_batch  # the text that level II has just perturbed
        return batch

    def training_step(self, batch: Batch) -> Metrics:
        loss = self.weights.translation_loss(batch, self.perturbation(batch))
        return {"loss": loss.smoothed, "nll": loss.nll}

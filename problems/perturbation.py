"""Level II (equation 4): the perturbation delta moves the source far from its domain, keeping its meaning."""

from __future__ import annotations

from typing import TYPE_CHECKING

from oodnas.data.batching import Batch, BatchStream
from oodnas.problems.level import Hypergradient, Level, Metrics
from oodnas.search.discrepancy import Discrepancy
from oodnas.search.perturbations import TokenPerturbation
from oodnas.tokens import PAD
from oodnas.training.optimizers import adam

if TYPE_CHECKING:
    from oodnas.problems.weight import WeightProblem


class PerturbationProblem(Level):
    module: TokenPerturbation
    weights: WeightProblem

    def __init__(
        self,
        perturbation: TokenPerturbation,
        batches: BatchStream,
        discrepancy: Discrepancy,
        trade_off: float,
        lr: float,
        hypergradient: Hypergradient | None,
    ) -> None:
        super().__init__("perturbation", perturbation, adam(perturbation.parameters()), lambda _: lr, hypergradient)
        self.batches = batches
        self.discrepancy = discrepancy
        self.trade_off = trade_off

    def get_batch(self) -> Batch:
        return next(self.batches)

    def training_step(self, batch: Batch) -> Metrics:
        shift = self.module(batch)
        loss = self.weights.translation_loss(batch, shift)
        distance = self.discrepancy(self.weights.module.embed(batch.source), shift, batch.source != PAD)
        return {"loss": loss.smoothed - self.trade_off * distance, "nll": loss.nll}

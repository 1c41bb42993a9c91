"""Level II (equation 4): the perturbation delta moves the source far from its domain, keeping its meaning.

With `method=worst_case` it maximises the translation loss instead, and makes the text as hard as its bound allows.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from torch import Tensor

from oodnas.config.settings import Settings
from oodnas.data.batching import Batch, BatchStream
from oodnas.model.seq2seq import Seq2Seq
from oodnas.problems.deltas import Perturbation, build_perturbation
from oodnas.problems.discrepancy import build_discrepancy
from oodnas.problems.level import Hypergradient, Level
from oodnas.training.passes import Metrics

if TYPE_CHECKING:
    from oodnas.problems.weight import WeightProblem


class PerturbationProblem(Level):
    """Minimises `sign * loss - trade_off * discrepancy`."""

    module: Perturbation
    batches: BatchStream
    weights: WeightProblem

    def __init__(
        self, settings: Settings, model: Seq2Seq, batches: BatchStream, hypergradient: Hypergradient | None
    ) -> None:
        delta, rate = build_perturbation(settings.perturbation, model, len(batches.pairs)), settings.perturbation.lr
        super().__init__("perturbation", delta, delta.make_optimizer(), lambda _: rate, hypergradient)
        self.batches = batches
        self.sign, self.trade_off = -1.0 if settings.method.raises_loss else 1.0, settings.lambda_mmd
        self.discrepancy = build_discrepancy(settings.method.distance, settings.kernel)

    def get_batch(self) -> Batch:
        batch = next(self.batches)
        self._variables = [self.module.select(batch)]
        return batch

    def training_step(self, batch: Batch) -> Metrics:
        shift = self.module(batch)
        loss = self.weights.translation_loss(batch, shift)
        signed = self.sign * loss.smoothed
        if self.discrepancy is None:
            return {"loss": signed, "nll": loss.nll}
        # Every micro-batch sees the whole batch's distance, which needs only the embeddings.
        distance = self.discrepancy(self.weights.module.embed(batch.source), shift, batch.source_mask)
        return {"loss": signed - self.trade_off * distance, "nll": loss.nll, "distance": distance}

    def descend(self) -> None:
        self.module.descend(self.optimizer, self.weights.module, self.cur_batch)

    def optimizer_state(self) -> list[dict[str, Tensor]]:
        state = self.optimizer.state[self.module.table]
        if not state:  # every step so far was skipped
            return [{}]
        return [state | {name: self.module.selected_part(state[name]) for name in ("exp_avg", "exp_avg_sq")}]

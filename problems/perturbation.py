"""Level II (equation 4): the perturbation delta moves the source far from its domain, keeping its meaning.

The worst case turns the first term round: delta then makes the text as hard as its bound allows.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from torch import Tensor

from oodnas.data.batching import Batch, BatchStream
from oodnas.model.seq2seq import Seq2Seq
from oodnas.problems.level import Hypergradient, Level
from oodnas.search.discrepancy import build_discrepancy
from oodnas.search.perturbations import Perturbation, build_perturbation
from oodnas.settings import Settings
from oodnas.training.passes import Metrics

if TYPE_CHECKING:
    from oodnas.problems.weight import WeightProblem


class PerturbationProblem(Level):
    module: Perturbation
    batches: BatchStream
    weights: WeightProblem

    def __init__(
        self, settings: Settings, model: Seq2Seq, batches: BatchStream, hypergradient: Hypergradient | None
    ) -> None:
        delta = build_perturbation(settings.perturbation, model, len(batches.pairs))
        super().__init__("perturbation", delta, delta.make_optimizer(), lambda _: delta.settings.lr, hypergradient)
        self.batches = batches
        self.discrepancy = build_discrepancy(settings.method.distance, settings.kernel)
        self.trade_off = settings.lambda_mmd
        self.sign = -1.0 if settings.method.raises_loss else 1.0  # of the translation loss in this level's own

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

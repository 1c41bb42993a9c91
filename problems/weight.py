"""Level I (equation 1): the weights W learn to translate clean text, with the architecture held fixed."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

from torch import Tensor

from oodnas.data.batching import Batch, BatchStream
from oodnas.model.loss import Loss
from oodnas.model.seq2seq import Seq2Seq
from oodnas.problems.level import Hypergradient, Level
from oodnas.settings import WeightSchedule
from oodnas.training.optimizers import adam, weight_rate
from oodnas.training.passes import Metrics

if TYPE_CHECKING:
    from oodnas.problems.architecture import ArchitectureProblem


class WeightProblem(Level):
    module: Seq2Seq
    architecture: ArchitectureProblem  # the Engine makes each problem known to the others by its name

    def __init__(
        self,
        model: Seq2Seq,
        batches: BatchStream,
        schedule: WeightSchedule,
        hypergradient: Hypergradient | None,
        unroll_steps: int = 1,
        warmup_rounds: int = 0,
    ) -> None:
        """The schedule and the warm-up count rounds, in each of which this level takes `unroll_steps` steps."""
        rate = weight_rate(schedule, model.settings.width)
        super().__init__(
            "weights",
            model,
            adam(model.parameters()),
            lambda step: rate(math.ceil(step / unroll_steps)),
            hypergradient,
            unroll_steps,
            warmup_rounds * unroll_steps,
        )
        self.batches = batches
        self.smoothing = schedule.label_smoothing

    def get_batch(self) -> Batch:
        return next(self.batches)

    def translation_loss(self, batch: Batch, shift: Tensor | None = None) -> Loss:
        """The paper's l(f(E(x) + delta; W, A), y), which all three levels share."""
        source, target, mixture = (
            batch.micro_batch_rows(batch.source),
            batch.micro_batch_rows(batch.target),
            self.architecture.mixture(),
        )
        loss: Loss = self.module(
            source, target, self.smoothing, mixture, None if shift is None else batch.micro_batch_rows(shift)
        )
        return loss

    def training_step(self, batch: Batch) -> Metrics:
        loss = self.translation_loss(batch)
        return {"loss": loss.smoothed, "nll": loss.nll}

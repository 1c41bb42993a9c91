"""Level I (equation 1): the weights W learn to translate clean text, with the architecture held fixed."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

from torch import Tensor

from oodnas.data.batching import Batch, BatchStream
from oodnas.model.loss import Loss
from oodnas.model.seq2seq import Seq2Seq
from oodnas.problems.level import Hypergradient, Level
from oodnas.training.passes import Metrics
from oodnas.training.trainer import Trainer

if TYPE_CHECKING:
    from oodnas.problems.architecture import TopLevel


class WeightProblem(Level):
    """Level I wraps the same `Trainer` that retraining uses, and Betty decides when it steps."""

    module: Seq2Seq
    batches: BatchStream
    architecture: TopLevel  # the Engine gives each problem the others as attributes, by name

    def __init__(
        self,
        trainer: Trainer[Seq2Seq],
        hypergradient: Hypergradient | None,
        unroll_steps: int = 1,
        warmup_rounds: int = 0,
    ) -> None:
        """The schedule and the warm-up are measured in rounds. This level takes `unroll_steps` steps in each."""
        super().__init__(
            "weights",
            trainer.model,
            trainer.optimizer,
            lambda step: trainer.rate(math.ceil(step / unroll_steps)),
            hypergradient,
            unroll_steps,
            warmup_rounds * unroll_steps,
        )
        self.trainer, self.batches, self.guard = trainer, trainer.batches, trainer.guard

    @property
    def is_warming_up(self) -> bool:
        return bool(self.count <= self.warmup_steps)

    @property
    def is_differentiated(self) -> bool:
        return super().is_differentiated and not self.is_warming_up

    def get_batch(self) -> Batch:
        self.architecture.start_round()
        return next(self.batches)

    def translation_loss(self, batch: Batch, shift: Tensor | None = None) -> Loss:
        """Return the loss that all three levels share, at the present W and A."""
        return self.trainer.loss(batch, self.architecture.mixture(), shift)

    def training_step(self, batch: Batch) -> Metrics:
        loss = self.translation_loss(batch)
        return {"loss": loss.smoothed, "nll": loss.nll}

    def optimizer_step(self) -> None:
        """Update the weights. Candidates that were not drawn keep their weights and their optimiser state."""
        for parameter in self.module.parameters_outside(self.architecture.mixture() or {}):
            parameter.grad = None
        self.trainer.apply_gradient(self.metrics["loss"])

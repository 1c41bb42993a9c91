"""`Trainer`, which trains a model's weights in both the search and retraining, and the `Learner` interface."""

from typing import Generic, Protocol, TypeVar

import numpy as np
import torch
from torch import Tensor

from oodnas.config.settings import WeightSchedule
from oodnas.data.batching import Batch, BatchStream
from oodnas.data.token_store import TokenPairs
from oodnas.model.loss import Loss
from oodnas.model.seq2seq import Mixture, Seq2Seq, Trainable
from oodnas.storage.checkpoints import StateDict
from oodnas.storage.metrics import Record
from oodnas.training.optimizers import StepGuard, guarded_update, set_rate, weight_optimizer, weight_rate
from oodnas.training.passes import Metrics, Vector, mean_over_micro_batches

Model = TypeVar("Model", bound=Trainable)


class Trainer(Generic[Model]):
    """Holds a model's batches, loss, optimiser and learning rate.

    Retraining calls `step`. In a search, Betty schedules the steps, and level I calls `loss` and `apply_gradient`.
    """

    def __init__(self, model: Model, batches: BatchStream, schedule: WeightSchedule) -> None:
        self.model = model
        self.batches = batches
        self.schedule = schedule
        self.parameters: Vector = [parameter for parameter in model.parameters() if parameter.requires_grad]
        self.optimizer = weight_optimizer(model, schedule)
        self.rate = weight_rate(schedule, model.width)
        self.guard = StepGuard("weights")
        self.guards = [self.guard]
        self.count = 0
        self._metrics: Metrics = {}

    def loss(self, batch: Batch, mixture: Mixture | None = None, shift: Tensor | None = None) -> Loss:
        """Return the paper's l(f(E(x) + delta; W, A), y) on the current micro-batch."""
        loss: Loss = self.model(*batch.arguments(self.schedule.label_smoothing, mixture, shift))
        return loss

    def apply_gradient(self, loss: Tensor) -> None:
        """Update the weights from their `grad`, which must hold the gradient of `loss`."""
        guarded_update(self.optimizer, self.parameters, loss, self.guard, self.schedule.clip_norm)

    def step(self) -> None:
        self.count += 1
        set_rate(self.optimizer, self.rate(self.count))
        self._metrics, gradient = mean_over_micro_batches(next(self.batches), self._differentiate)
        for parameter, part in zip(self.parameters, gradient, strict=True):
            parameter.grad = part
        self.apply_gradient(self._metrics["weights/loss"])
        self.optimizer.zero_grad()

    def _differentiate(self, batch: Batch) -> tuple[Metrics, Vector]:
        loss = self.loss(batch)
        gradient = torch.autograd.grad(loss.smoothed, self.parameters, materialize_grads=True)
        return {"weights/loss": loss.smoothed.detach(), "weights/nll": loss.nll}, [g.contiguous() for g in gradient]

    def measure(self) -> Record:
        return {name: value.item() for name, value in self._metrics.items()} | {"lr": self.rate(self.count)}

    def state_dict(self) -> StateDict:
        return {
            "model": self.model.state_dict(),
            "optimizer": self.optimizer.state_dict(),
            "batches": self.batches.state_dict(),
            "count": self.count,
            "guard": self.guard.state_dict(),
        }

    def load_state_dict(self, state: StateDict) -> None:
        self.model.load_state_dict(state["model"])
        self.optimizer.load_state_dict(state["optimizer"])
        self.batches.load_state_dict(state["batches"])
        self.count = state["count"]
        self.guard.load_state_dict(state["guard"])


class Learner(Protocol):
    guards: list[StepGuard]

    @property
    def model(self) -> Trainable: ...

    def step(self) -> None: ...

    def measure(self) -> Record:
        """Return the metrics of the last step. This must not affect training."""

    def state_dict(self) -> StateDict: ...

    def load_state_dict(self, state: StateDict) -> None: ...


def freeze_unseen_pieces(model: Seq2Seq, pairs: TokenPairs) -> None:
    """Freeze the embeddings of pieces not in `pairs`. Adam would push them down in full steps, on tiny gradients."""
    seen = np.zeros((len(model.embedding), 1), bool)
    seen[pairs.source.tokens] = seen[pairs.target.tokens] = True
    mask = torch.from_numpy(seen).to(model.device)
    model.embedding.register_hook(lambda grad: grad * mask)

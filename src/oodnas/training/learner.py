"""Whatever is advanced step by step, and the plainest case of it: training on clean text."""

import math
from typing import Protocol

import torch
from torch import nn

from oodnas.data.batching import Batch, BatchStream
from oodnas.model.seq2seq import Seq2Seq
from oodnas.runs.metrics import Record
from oodnas.settings import TrainSettings
from oodnas.storage.checkpoints import StateDict
from oodnas.training.guard import StepGuard
from oodnas.training.optimizers import adam, weight_rate
from oodnas.training.passes import Metrics, Vector, mean_over_micro_batches


class Learner(Protocol):
    model: Seq2Seq
    guards: list[StepGuard]

    def step(self) -> None: ...

    def measure(self) -> Record:
        """What the last step did. Must leave the run's course unchanged."""

    def state_dict(self) -> StateDict: ...

    def load_state_dict(self, state: StateDict) -> None: ...


class PlainLearner:
    def __init__(self, model: Seq2Seq, batches: BatchStream, settings: TrainSettings) -> None:
        self.model = model
        self.batches = batches
        self.settings = settings
        self.parameters = list(model.parameters())
        self.optimizer = adam(self.parameters)
        self.rate = weight_rate(settings, model.settings.width)
        self.guards = [StepGuard("weights")]
        self.count = 0
        self._metrics: Metrics = {}

    def step(self) -> None:
        self.count += 1
        self.optimizer.param_groups[0]["lr"] = self.rate(self.count)
        self._metrics, gradient = mean_over_micro_batches(next(self.batches), self._differentiate)
        for parameter, part in zip(self.parameters, gradient, strict=True):
            parameter.grad = part
        norm = nn.utils.clip_grad_norm_(self.parameters, self.settings.clip_norm or math.inf, foreach=True)
        self.guards[0].screen(self.optimizer, self._metrics["weights/loss"], norm)
        self.optimizer.step()
        self.optimizer.zero_grad()

    def _differentiate(self, batch: Batch) -> tuple[Metrics, Vector]:
        loss = self.model(
            batch.micro_batch_rows(batch.source), batch.micro_batch_rows(batch.target), self.settings.label_smoothing
        )
        gradient = torch.autograd.grad(loss.smoothed, self.parameters)
        return {"weights/loss": loss.smoothed.detach(), "weights/nll": loss.nll}, [g.contiguous() for g in gradient]

    def measure(self) -> Record:
        return {name: value.item() for name, value in self._metrics.items()} | {"lr": self.rate(self.count)}

    def state_dict(self) -> StateDict:
        return {
            "model": self.model.state_dict(),
            "optimizer": self.optimizer.state_dict(),
            "batches": self.batches.state_dict(),
            "count": self.count,
            "guard": self.guards[0].state_dict(),
        }

    def load_state_dict(self, state: StateDict) -> None:
        self.model.load_state_dict(state["model"])
        self.optimizer.load_state_dict(state["optimizer"])
        self.batches.load_state_dict(state["batches"])
        self.count = state["count"]
        self.guards[0].load_state_dict(state["guard"])

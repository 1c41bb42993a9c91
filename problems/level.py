"""One level of the program: what happens when Betty tells it to take a step."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Callable, Sequence
from typing import ClassVar

import torch
from betty.configs import Config
from torch import Tensor, nn

from oodnas.config.settings import HypergradientSettings
from oodnas.data.batching import Batch, BatchStream
from oodnas.problems import vectors
from oodnas.problems.replay import ReplayableProblem
from oodnas.problems.reverse_sweep import Chain, levels_on, reverse_sweep, split_by_level, variables_of
from oodnas.storage.checkpoints import StateDict
from oodnas.training.optimizers import StepGuard, guarded_update, set_rate
from oodnas.training.passes import Metrics, Vector


class Hypergradient:
    """A way for upper levels to differentiate through a lower one."""

    needs_gradient: ClassVar[bool] = False  # whether the level must keep its last gradient

    def __init__(self, settings: HypergradientSettings) -> None:
        self.settings = settings

    def pull_back(self, level: Level, vector: Vector, inputs: Vector) -> Vector:
        """Return `vector` times the Jacobian of `level`'s learned variables with respect to `inputs`."""
        raise NotImplementedError


class Level(ReplayableProblem):
    """One optimisation problem. Subclasses define `get_batch` and `training_step`, which returns a "loss" metric.

    For each step Betty calls `get_batch`, `get_loss`, `backward` and `optimizer_step`. If this level has no
    `hypergradient`, upper levels treat its variables as constants.
    """

    program: Sequence[Level]
    batches: BatchStream | None = None
    clip_norm: float | None = None

    def __init__(
        self,
        name: str,
        module: nn.Module,
        optimizer: torch.optim.Optimizer,
        rate: Callable[[int], float],
        hypergradient: Hypergradient | None = None,
        unroll_steps: int = 1,
        warmup_steps: int = 0,
    ) -> None:
        super().__init__(name, Config(unroll_steps=unroll_steps, warmup_steps=warmup_steps), module, optimizer)
        self.rate = rate
        self.hypergradient = hypergradient
        self.history = deque(maxlen=unroll_steps)
        self.guard = StepGuard(name)
        self.last_gradient: Vector = []
        self.metrics: Metrics = {}
        self.partials: dict[Level, Vector] = {}  # the last loss's gradient for each level, until it is used
        self._variables: Vector = [parameter for parameter in module.parameters() if parameter.requires_grad]

    @property
    def round(self) -> int:
        """The present round, counted from 1."""
        lowest = self.program[0]
        rounds: int = math.ceil(lowest.count / lowest.config.unroll_steps)
        return rounds

    @property
    def is_differentiated(self) -> bool:
        """Whether upper levels differentiate through this one in the present round, or take it as constant."""
        return self.hypergradient is not None and self.round % self.hypergradient.settings.every == 0

    def trainable_parameters(self) -> Vector:
        return self._variables

    def patch_everything(self) -> None:
        """Do nothing. Betty would move the module and rebuild the optimiser, but both are already set up."""

    def get_loss(self, batch: Batch) -> tuple[Tensor, Metrics]:
        """Compute the loss and, unlike Betty, its gradients too, so that no micro-batch's graph has to be kept."""
        lr = self.rate(self.count)
        set_rate(self.optimizer, lr)
        if self.is_differentiated:
            self.record_step(batch, lr)
        levels = [self, *levels_on(self.paths, self.program)]  # `paths` are Betty's chains
        self.metrics, gradient = self.differentiate(batch, variables_of(levels))
        self.partials = split_by_level(gradient, levels)
        return self.metrics["loss"], self.metrics

    def backward(self, loss: Tensor, params: Vector, paths: Sequence[Chain], **_: bool) -> None:
        """Set the variables' gradient to the direct part plus the indirect part. Betty calls the chains `paths`."""
        direct, indirect = self.total_gradient(paths)
        if self.hypergradient and self.hypergradient.needs_gradient:
            self.last_gradient = direct
        if paths:
            self.metrics["direct_gradient"] = vectors.norm(direct)
            self.metrics["indirect_gradient"] = vectors.norm(indirect) if indirect else loss.new_zeros(())
        self.set_grads(params, vectors.add(direct, indirect) if indirect else direct)

    def total_gradient(self, chains: Sequence[Chain]) -> tuple[Vector, Vector]:
        """Return the direct gradient of the last loss, and the sum over `chains` of the indirect ones."""
        return self.partials.pop(self), reverse_sweep(self, chains, self.partials)

    def optimizer_step(self) -> None:
        variables = self.trainable_parameters()
        guarded_update(self.optimizer, variables, self.metrics["loss"], self.guard, self.clip_norm, self.descend)

    def descend(self) -> None:
        super().optimizer_step()

    def optimizer_state(self) -> list[dict[str, Tensor]]:
        """Return what the optimiser holds for each variable."""
        return [self.optimizer.state.get(variable, {}) for variable in self.trainable_parameters()]

    def state_dict(self) -> StateDict:
        return {**super().state_dict(), "count": self.count, "guard": self.guard.state_dict()}

    def load_state_dict(self, state_dict: StateDict) -> None:
        super().load_state_dict(state_dict)
        self._count = state_dict["count"]
        self.guard.load_state_dict(state_dict["guard"])

"""A Betty problem that remembers its steps, so that an upper level can differentiate through them."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import pairwise
from typing import ClassVar

import torch
from betty.configs import Config
from betty.problems import ImplicitProblem
from torch import Tensor, nn

from oodnas.data.batching import Batch
from oodnas.devices import RandomState, get_random_state, replaying
from oodnas.model.precision import full_precision, twice_differentiable
from oodnas.problems import vectors
from oodnas.settings import HypergradientSettings
from oodnas.storage.checkpoints import StateDict
from oodnas.training.guard import StepGuard
from oodnas.training.passes import Metrics, Vector, mean_over_micro_batches

LevelPath = Sequence["Level"]  # as Betty lists them: the upper level, the lower ones downwards, the upper again


@dataclass(frozen=True)
class Step:
    """All that is needed to take a step's loss again."""

    batch: Batch
    random_state: RandomState
    start: Vector  # the variables before the update
    lr: float


class Hypergradient:
    needs_gradient: ClassVar[bool] = False  # whether the level must keep its last gradient

    def __init__(self, settings: HypergradientSettings) -> None:
        self.settings = settings

    def pull_back(self, level: Level, vector: Vector, inputs: Vector) -> Vector:
        """`vector` times the Jacobian of `level`'s learned variables with respect to `inputs`."""
        raise NotImplementedError


class Level(ImplicitProblem):
    """Subclasses give `get_batch` and `training_step`, which returns metrics with a "loss" among them.

    `hypergradient` is how upper levels differentiate through this one. With None they take it as constant.
    """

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
        self.history: deque[Step] = deque(maxlen=unroll_steps)
        self.guard = StepGuard(name)
        self.last_gradient: Vector = []
        self.metrics: Metrics = {}
        self.partials: dict[Level, Vector] = {}  # of the last loss, until they are used
        self.pass_sharers: list[Level] = []  # upper levels that take their gradient from this level's pass
        self.program: Sequence[Level] = [self]  # the Engine fills in every level, lowest first
        self._variables: Vector = list(module.parameters())

    def trainable_parameters(self) -> Vector:
        return self._variables

    def patch_everything(self) -> None:
        """Betty would move the module and rebuild the optimiser from its defaults. Both arrive ready."""

    def get_loss(self, batch: Batch) -> tuple[Tensor, Metrics]:
        """Unlike Betty's, this records the step, and differentiates at once, so that no part's graph is kept."""
        lr = self.rate(self.count)
        for group in self.optimizer.param_groups:
            group["lr"] = lr
        if self.hypergradient:
            start = [variable.detach().clone() for variable in self.trainable_parameters()]
            self.history.append(Step(batch, get_random_state(self.device), start, lr))
        levels = [self, *self._lower_levels(self.paths), *self.pass_sharers]
        self.metrics, gradient = self._differentiate(batch, _variables_of(levels))
        self.partials = _by_level(gradient, levels)
        return self.metrics["loss"], self.metrics

    def backward(self, loss: Tensor, params: Vector, paths: Sequence[LevelPath], **_: bool) -> None:
        direct, indirect = self.total_gradient(paths)
        if self.hypergradient and self.hypergradient.needs_gradient:
            self.last_gradient = direct
        if paths:
            self.metrics["direct_gradient"] = vectors.norm(direct)
            self.metrics["indirect_gradient"] = vectors.norm(indirect) if indirect else loss.new_zeros(())
        total = vectors.add(direct, indirect) if indirect else direct
        self.non_finite = self.guard.screen(self.optimizer, loss, vectors.norm(total))
        self.set_grads(params, total)

    def optimizer_step(self) -> None:
        if self.optimizer.defaults.get("fused") or not self.non_finite:  # only the second test waits for the device
            self.descend()

    def descend(self) -> None:
        super().optimizer_step()

    def total_gradient(self, paths: Sequence[LevelPath]) -> tuple[Vector, Vector]:
        """The direct gradient, and the sum over `paths` of the indirect ones (empty if there are none).

        Betty would backpropagate once per path. One sweep from the top down serves them all: each lower level
        passes on what has reached it, to the levels that it depends on.
        """
        lower = self._lower_levels(paths)
        edges = {edge for path in _open_paths(paths) for edge in pairwise(path)}
        direct = self.partials.pop(self)
        reached = {level: self.partials.pop(level) for level in lower if (self, level) in edges}
        for level in lower:
            assert level.hypergradient
            inputs = [other for other in self.program if (level, other) in edges]
            pulled = level.hypergradient.pull_back(level, reached.pop(level), _variables_of(inputs))
            for other, share in _by_level(pulled, inputs).items():
                reached[other] = vectors.add(reached[other], share) if other in reached else share
        return direct, reached.get(self, [])

    def _lower_levels(self, paths: Sequence[LevelPath]) -> list[Level]:
        """The levels that `paths` differentiate through, from the top down."""
        passed = {level for path in _open_paths(paths) for level in path[1:-1]}
        return [level for level in reversed(self.program) if level in passed]

    def track(self, variables: Vector) -> None:
        """Let autograd follow only these variables, so that no pass pays for gradients it does not use."""
        wanted = set(map(id, variables))
        for variable in _variables_of(self.program):
            variable.requires_grad = id(variable) in wanted

    @contextmanager
    def placed_at(self, values: Vector) -> Iterator[None]:
        """Give the variables other values for a while. Their own storage is set aside, so it returns exactly."""
        variables = self.trainable_parameters()
        own = [variable.data for variable in variables]
        try:
            for variable, value in zip(variables, values, strict=True):
                variable.data = value
            yield
        finally:
            for variable, value in zip(variables, own, strict=True):
                variable.data = value

    def gradient_again(self, step: Step, variables: Vector) -> Vector:
        """The gradient of the step's loss, on its batch and with its dropout masks, in full precision."""
        with replaying(step.random_state, self.device), full_precision():
            return self._differentiate(step.batch, variables)[1]

    def hessian_vector_product(self, step: Step, direction: Vector, inputs: Vector) -> Vector:
        """Likewise, the gradient for `inputs` of `direction` dotted with the gradient for this level's variables."""
        own = self.trainable_parameters()

        def of_part(part: Batch) -> tuple[Metrics, Vector]:
            slope = vectors.gradient(self.training_step(part)["loss"], own, create_graph=True)
            return {}, vectors.gradient(vectors.dot(slope, direction), inputs)

        self.track(inputs + own)
        with replaying(step.random_state, self.device), twice_differentiable():
            return mean_over_micro_batches(step.batch, of_part)[1]

    def _differentiate(self, batch: Batch, variables: Vector) -> tuple[Metrics, Vector]:
        def of_part(part: Batch) -> tuple[Metrics, Vector]:
            metrics = self.training_step(part)
            gradient = vectors.gradient(metrics["loss"], variables)
            return {name: value.detach() for name, value in metrics.items()}, gradient

        self.track(variables)
        return mean_over_micro_batches(batch, of_part)

    def optimizer_state(self) -> list[dict[str, Tensor]]:
        """What the optimiser holds for each variable."""
        return [self.optimizer.state[variable] for variable in self.trainable_parameters()]

    def state_dict(self) -> StateDict:
        return {**super().state_dict(), "count": self.count, "guard": self.guard.state_dict()}

    def load_state_dict(self, state_dict: StateDict) -> None:
        super().load_state_dict(state_dict)
        self._count = state_dict["count"]
        self.guard.load_state_dict(state_dict["guard"])


def _open_paths(paths: Sequence[LevelPath]) -> list[LevelPath]:
    return [path for path in paths if all(level.hypergradient for level in path[1:-1])]


def _variables_of(levels: Sequence[Level]) -> Vector:
    return [variable for level in levels for variable in level.trainable_parameters()]


def _by_level(vector: Vector, levels: Sequence[Level]) -> dict[Level, Vector]:
    parts = iter(vector)
    return {level: [next(parts) for _ in level.trainable_parameters()] for level in levels}

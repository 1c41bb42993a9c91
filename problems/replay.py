"""Recomputing a past step's loss, with the same batch and dropout masks. Every hypergradient relies on this."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from betty.problems import ImplicitProblem

from oodnas.data.batching import Batch
from oodnas.model.devices import RandomState, get_random_state, replaying
from oodnas.model.precision import full_precision, twice_differentiable
from oodnas.problems import vectors
from oodnas.training.passes import Metrics, Vector, mean_over_micro_batches


@dataclass(frozen=True)
class Step:
    """Everything that is needed to recompute a step's loss."""

    batch: Batch
    random_state: RandomState
    start: Vector  # the variables before the update
    lr: float


class ReplayableProblem(ImplicitProblem):
    """A Betty problem that remembers its last steps."""

    history: deque[Step]
    program: Sequence[ReplayableProblem]  # every level, lowest first

    def record_step(self, batch: Batch, lr: float) -> None:
        """Call this just before the step's forward pass."""
        start = [variable.detach().clone() for variable in self.trainable_parameters()]
        self.history.append(Step(batch, get_random_state(self.device), start, lr))

    @contextmanager
    def placed_at(self, values: Vector) -> Iterator[None]:
        """Temporarily set the variables to `values`. The original tensors are kept, so restoring them is exact."""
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
        """Return the gradient of the step's loss for `variables`, in full precision."""
        with replaying(step.random_state, self.device), full_precision():
            return self.differentiate(step.batch, variables)[1]

    def hessian_vector_product(self, step: Step, direction: Vector, inputs: Vector) -> Vector:
        """Dot `direction` with the step's gradient for this level's variables, and return the gradient for `inputs`."""
        own = self.trainable_parameters()

        def product(batch: Batch) -> tuple[Metrics, Vector]:
            slope = vectors.gradient(self.training_step(batch)["loss"], own, create_graph=True)
            return {}, vectors.gradient(vectors.dot(slope, direction), inputs)

        self.track(inputs + own)
        with replaying(step.random_state, self.device), twice_differentiable():
            return mean_over_micro_batches(step.batch, product)[1]

    def differentiate(self, batch: Batch, variables: Vector) -> tuple[Metrics, Vector]:
        """Return this level's metrics on `batch`, and its loss's gradient for `variables`."""
        self.track(variables)
        return mean_over_micro_batches(batch, lambda part: self.metrics_and_gradient(part, variables))

    def metrics_and_gradient(self, batch: Batch, variables: Vector) -> tuple[Metrics, Vector]:
        """Differentiate one call of `training_step`."""
        metrics = self.training_step(batch)
        return {name: value.detach() for name, value in metrics.items()}, vectors.gradient(metrics["loss"], variables)

    def track(self, variables: Vector) -> None:
        """Set `requires_grad` on these variables only, so that no pass computes gradients that it does not use.

        A weight that was created frozen belongs to no level, so it stays frozen.
        """
        wanted = set(map(id, variables))
        for level in self.program:
            for variable in level.trainable_parameters():
                variable.requires_grad = id(variable) in wanted

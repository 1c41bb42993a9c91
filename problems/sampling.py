"""Levels I and III for a space too wide to mix. A is then a distribution over paths, and each pass takes one path.

Equation 6 holds with each loss as an expectation over paths. A's gradient is the score function's, with the mean loss
of the paths on one batch as the baseline.
"""

import torch

from oodnas.data.batching import Batch, BatchStream
from oodnas.model.stack import Path
from oodnas.problems.architecture import ArchitectureProblem
from oodnas.problems.weight import WeightProblem
from oodnas.search.diagnostics import Shift
from oodnas.search.selection import ArchitectureWeights
from oodnas.settings import SearchSettings
from oodnas.training.passes import Metrics


class SampledArchitectureProblem(ArchitectureProblem):
    def __init__(
        self,
        alphas: ArchitectureWeights,
        search: SearchSettings,
        shift: Shift | None,
        batches: BatchStream | None = None,
    ) -> None:
        super().__init__(alphas, search, shift, batches)
        assert search.paths
        self.compared = search.paths
        self.path: Path = {}  # level I's, which level II takes too
        self._rivals: list[Path] = []

    def mixture(self) -> Path:
        return self.path

    def present_choice(self) -> Path:
        return self.module.heaviest()

    def get_batch(self) -> Batch:
        self._rivals = [self.module.draw() for _ in range(self.compared)]
        return super().get_batch()

    def training_step(self, batch: Batch) -> Metrics:
        with self.weights.module.evaluating():
            shift = self.shift(batch) if self.shift else None
            nlls = torch.stack([self.weights.trainer.loss(batch, path, shift).nll for path in self._rivals])
        log_probabilities = torch.stack([self.module.log_probability(path) for path in self._rivals])
        # Its value is the paths' mean loss, and its gradient an unbiased estimate of the expected loss's.
        scores = (nlls - nlls.mean()) * (log_probabilities - log_probabilities.detach())
        return {"loss": nlls.mean() + scores.sum() / (len(nlls) - 1), "nll": nlls.mean()}


class SampledWeightProblem(WeightProblem):
    """Only the drawn candidates learn. The others keep their weights, and their optimiser's state."""

    architecture: SampledArchitectureProblem

    def get_batch(self) -> Batch:
        self.architecture.path = self.architecture.module.draw()
        return super().get_batch()

    def optimizer_step(self) -> None:
        for parameter in self.module.parameters_off(self.architecture.path):
            parameter.grad = None
        super().optimizer_step()

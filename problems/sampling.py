"""Levels I and III for a space too wide to mix. A is then a distribution over paths, and each pass takes one path.

Levels II and III take paths from A, and A's gradient is the score function's, with the mean of the paths on one batch
as the baseline. Level I draws evenly: if it followed A, an early favourite would get the training that keeps it ahead.
"""

import torch
from torch import Tensor

from oodnas.data.batching import Batch, BatchStream
from oodnas.model.stack import Path
from oodnas.problems.architecture import ArchitectureProblem
from oodnas.problems.weight import WeightProblem
from oodnas.search.diagnostics import Shift
from oodnas.search.selection import ArchitectureWeights
from oodnas.settings import SearchSettings
from oodnas.training.passes import Metrics
from oodnas.training.reliance import nll_and_reliance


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
        self.by_reliance = search.judge_by == "reliance"
        self._rivals: list[Path] = []
        self.path: Path = {}  # level II's

    def mixture(self) -> Path:
        return self.path

    def present_choice(self) -> Path:
        return self.module.heaviest()

    def draw(self) -> None:
        """Draw this round's paths for both upper levels."""
        self.path, *self._rivals = self.module.draw(1 + self.compared)

    def training_step(self, batch: Batch) -> Metrics:
        with self.weights.module.evaluating():
            shift = self.shift(batch) if self.shift else None
            measured = [self._measure(batch, path, shift) for path in self._rivals]
        nlls, losses = map(torch.stack, zip(*measured, strict=True))
        log_probabilities = torch.stack([self.module.log_probability(path) for path in self._rivals])
        # Its value is the paths' mean loss, and its gradient an unbiased estimate of the expected loss's.
        scores = (losses - losses.mean()) * (log_probabilities - log_probabilities.detach())
        return {"loss": losses.mean() + scores.sum() / (len(losses) - 1), "nll": nlls.mean()}

    def _measure(self, batch: Batch, path: Path, shift: Tensor | None) -> tuple[Tensor, Tensor]:
        """Return the path's NLL, and the loss that it is judged by."""
        if not self.by_reliance:
            nll = self.weights.trainer.loss(batch, path, shift).nll
            return nll, nll
        nll, reliance = nll_and_reliance(self.weights.module, batch, path, shift)
        return nll, -reliance


class SampledWeightProblem(WeightProblem):
    """Only the drawn candidates learn. The others keep their weights, and their optimiser's state."""

    architecture: SampledArchitectureProblem
    path: Path

    def get_batch(self) -> Batch:
        self.path = self.architecture.module.draw_evenly()
        self.architecture.draw()
        return super().get_batch()

    def training_step(self, batch: Batch) -> Metrics:
        loss = self.trainer.loss(batch, self.path)
        return {"loss": loss.smoothed, "nll": loss.nll}

    def optimizer_step(self) -> None:
        for parameter in self.module.parameters_off(self.path):
            parameter.grad = None
        super().optimizer_step()

"""Levels I and III for a space too wide to mix. A is then a distribution over paths, and each pass takes one path.

Level III compares paths on one batch, and fits A to who won: two paths' odds under A become the odds that one beats the
other (Bradley and Terry, 1952). Level I draws evenly: if it followed A, an early favourite would get the training that
keeps it ahead.
"""

import torch
from torch import Tensor
from torch.nn import functional

from oodnas.data.batching import Batch, BatchStream
from oodnas.model.stack import Path
from oodnas.problems.architecture import ArchitectureProblem
from oodnas.problems.weight import WeightProblem
from oodnas.search.diagnostics import Shift
from oodnas.search.selection import ArchitectureWeights
from oodnas.settings import SearchSettings
from oodnas.training.passes import Metrics, Vector, mean_over_micro_batches
from oodnas.training.reliance import nll_and_reliance

_EVEN_EVERY = 4  # rounds. Without even draws, the candidates that fall behind would never meet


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
        if self.count % _EVEN_EVERY == 0:
            self._rivals = [self.module.draw_evenly() for _ in self._rivals]

    def differentiate(self, batch: Batch, variables: Vector) -> tuple[Metrics, Vector]:
        """A winner is the whole batch's, so the gradient is no mean over micro-batches."""
        self.track(variables)
        return self.metrics_and_gradient(batch, variables)

    def training_step(self, batch: Batch) -> Metrics:
        _, (nlls, losses) = mean_over_micro_batches(batch, self._measure_rivals)
        log_probabilities = torch.stack([self.module.log_probability(path) for path in self._rivals])
        beats, log_odds = losses[:, None] < losses, log_probabilities[:, None] - log_probabilities
        surprise = -(functional.logsigmoid(log_odds) * beats).sum() / (len(losses) - 1)
        # The value that is logged is the paths' mean loss.
        return {"loss": losses.mean() + (surprise - surprise.detach()), "nll": nlls.mean()}

    def _measure_rivals(self, batch: Batch) -> tuple[Metrics, Vector]:
        with self.weights.module.evaluating():
            shift = self.shift(batch) if self.shift else None
            measured = [self._measure(batch, path, shift) for path in self._rivals]
        return {}, [torch.stack(figures) for figures in zip(*measured, strict=True)]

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

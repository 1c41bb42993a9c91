"""The baselines and ablations that leave a level out of equation 6, or give it another variable, and `PROGRAMS`."""

from collections.abc import Callable
from functools import partial

import torch

from oodnas.config.settings import Settings
from oodnas.data.batching import BatchStream
from oodnas.data.prepared import PreparedData
from oodnas.model.architecture import Architecture
from oodnas.model.devices import set_seed
from oodnas.model.seq2seq import Seq2Seq
from oodnas.plugins import Registry
from oodnas.problems.architecture import ArchitectureProblem, ArchitectureWeights, NoNasProblem
from oodnas.problems.hypergradients import build_hypergradients
from oodnas.problems.perturbation import PerturbationProblem, gaussian_noise
from oodnas.problems.program import Edges, LevelEngine, Program
from oodnas.problems.three_levels import three_level_program
from oodnas.problems.weight import WeightProblem
from oodnas.training.blueprints import TrainingBlueprint
from oodnas.training.trainer import Trainer


def two_level_program(
    settings: Settings,
    trainer: Trainer[Seq2Seq],
    alphas: ArchitectureWeights,
    batches: BatchStream,
    domain: torch.Tensor | None = None,
) -> Program:
    """Build the program without level II. A learns on `batches`, unchanged or with Gaussian noise added."""
    search, through = settings.search, build_hypergradients(settings.hypergradient)
    noise = partial(gaussian_noise, embedding=trainer.model.embedding, settings=settings.perturbation)

    weights = WeightProblem(trainer, through["weights"], settings.unroll_steps, search.warmup_steps)
    architecture = ArchitectureProblem(alphas, search, noise if settings.method.shift == "gaussian" else None, batches)

    upper_to_lower: Edges = {architecture: [weights]}
    lower_to_upper: Edges = {weights: [architecture]}
    engine = LevelEngine([weights, architecture], upper_to_lower, lower_to_upper, trainer.model.device)
    return Program(engine, settings.kernel)


PROGRAMS: Registry[
    Callable[[Settings, Trainer[Seq2Seq], ArchitectureWeights, BatchStream, torch.Tensor | None], Program]
] = Registry("program", {"three_levels": three_level_program, "two_levels": two_level_program})


class NoNasBlueprint(TrainingBlueprint):
    """Appendix H's No-NAS. Level III updates W, as level I does, so no level needs a hypergradient."""

    def build(self, data: PreparedData, device: torch.device) -> Program:
        settings, seed = self.settings, self.settings.seed
        set_seed(seed, device)
        trainer = self.trainer(data, device, (seed, 0, 1))
        batches = self.batches(self.training_pairs(data), device, (seed, 0, 2), data.epoch_rows())
        return no_nas_program(settings, trainer, batches)


def no_nas_program(settings: Settings, trainer: Trainer[Seq2Seq], batches: BatchStream) -> Program:
    weights = WeightProblem(trainer, None, settings.unroll_steps)
    perturbation = PerturbationProblem(settings, trainer.model, batches, None)
    top = NoNasProblem(weights, perturbation)

    upper_to_lower: Edges = {top: [weights, perturbation]}
    lower_to_upper: Edges = {weights: [perturbation, top], perturbation: [top]}
    engine = LevelEngine([weights, perturbation, top], upper_to_lower, lower_to_upper, trainer.model.device)
    return Program(engine, settings.kernel)


def training_blueprint(settings: Settings, architecture: Architecture) -> TrainingBlueprint:
    kind = NoNasBlueprint if settings.method.trains_on_shift else TrainingBlueprint
    return kind(architecture.applied_to(settings), architecture.candidates())

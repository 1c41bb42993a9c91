"""The blueprints of what trains under a Betty program: a supernet, or a final model with all three levels."""

from dataclasses import dataclass, replace

import numpy as np
import torch

from oodnas.config.settings import ModelSettings, RecipeSettings, Settings, WeightSchedule
from oodnas.data.prepared import PreparedData
from oodnas.data.token_store import Indices
from oodnas.model.architecture import Architecture
from oodnas.model.devices import set_seed
from oodnas.problems.baselines import no_nas_program, two_level_program
from oodnas.problems.logits import ArchitectureWeights
from oodnas.problems.program import Program
from oodnas.problems.three_levels import three_level_program
from oodnas.search.stages import Stage
from oodnas.training.blueprints import Blueprint, TrainingBlueprint
from oodnas.training.rewriting import Rewriting


@dataclass(frozen=True)
class SearchBlueprint(Blueprint):
    stage: Stage

    @property
    def sizes(self) -> ModelSettings:
        return self.stage.model

    @property
    def schedule(self) -> WeightSchedule:
        search = self.settings.search
        return search if search.keep_weights else search.model_copy(update={"steps": len(self.stage.steps)})

    @property
    def recipe(self) -> RecipeSettings | None:
        return self.settings.recipe if self.settings.search.use_recipe else None

    @property
    def passes(self) -> int:
        hypergradient = self.settings.hypergradient
        return 7 if hypergradient.name == "first_order" else 7 + 11 // hypergradient.every  # darts, the cheapest

    @property
    def paths(self) -> int | None:
        return self.settings.search.paths

    def count_computed_parameters(self, vocab_size: int) -> int:
        drawn = {decision: names[: self.paths] for decision, names in self.candidates.items()}
        return replace(self, candidates=drawn).count_parameters(vocab_size)

    def build(self, data: PreparedData, device: torch.device) -> Program:
        search = self.settings.search.model_copy(update={"warmup_steps": self.stage.warmup_steps})
        settings = self.settings.model_copy(update={"search": search})
        method, seed = settings.method, (settings.seed, self.stage.index)
        set_seed(settings.seed + 7919 * (self.stage.index + 1), device)
        halves = _halves(len(data.train), settings.seed) if method.judge_on == "half" else (None, None)
        held_out = {"pseudo_ood": data.pseudo_ood, "ood_valid": data.ood_valid}.get(method.judge_on)
        trainer = self.trainer(data, device, (*seed, 1), halves[0])
        if search.keep_weights:  # one schedule spans the stages
            rate, earlier = trainer.rate, self.stage.steps.start - 1
            trainer.rate = lambda step: rate(earlier + step)
        pairs, rows = self.training_pairs(data), data.epoch_rows(halves[1])
        if held_out is not None:
            pairs, rows = self.held_out(data, data.encode(held_out)), None
        share = settings.perturbation.invented_words
        upper = self.batches(pairs, device, (*seed, 2), rows, Rewriting.of(data, share) if share else None)
        alphas = ArchitectureWeights(self.candidates).to(device)
        program = three_level_program if method.shift == "learned" else two_level_program
        return program(settings, trainer, alphas, upper)


class WarmUpBlueprint(SearchBlueprint):
    """A search's warm-up, in which only the weights are trained. It is used only for time estimates."""

    @property
    def passes(self) -> int:
        return 3 * self.settings.unroll_steps

    @property
    def paths(self) -> int | None:
        return self.settings.search.paths and 1


class ShiftedTrainingBlueprint(TrainingBlueprint):
    def build(self, data: PreparedData, device: torch.device) -> Program:
        seed = self.settings.seed
        set_seed(seed, device)
        trainer = self.trainer(data, device, (seed, 0, 1))
        upper = self.batches(self.training_pairs(data), device, (seed, 0, 2), data.epoch_rows())
        return no_nas_program(self.settings, trainer, upper)


def training_blueprint(settings: Settings, architecture: Architecture) -> TrainingBlueprint:
    kind = ShiftedTrainingBlueprint if settings.method.trains_on_shift else TrainingBlueprint
    return kind(architecture.applied_to(settings), architecture.candidates())


def _halves(count: int, seed: int) -> list[Indices]:
    return np.array_split(np.random.default_rng(seed).permutation(count), 2)

"""Blueprints: picklable descriptions of what a phase trains, from which every process builds the same `Learner`."""

from dataclasses import dataclass, replace

import numpy as np
import torch

from oodnas.corpora.prepared import PreparedData
from oodnas.data.batching import BatchStream
from oodnas.data.pools import Rewrite
from oodnas.data.text import Pair
from oodnas.data.token_store import Indices, TokenPairs
from oodnas.devices import set_seed
from oodnas.model.architecture import Candidates, uses_lexicon
from oodnas.model.initialisation import SMALL_SCALE, even_out, start_as_copier
from oodnas.model.seq2seq import Seq2Seq
from oodnas.problems.baselines import no_nas_program, two_level_program
from oodnas.problems.program import Program
from oodnas.problems.three_levels import three_level_program
from oodnas.search.selection import ArchitectureWeights
from oodnas.search.stages import Stage
from oodnas.settings import ModelSettings, RecipeSettings, Settings, WeightSchedule
from oodnas.training.rewriting import Rewriting
from oodnas.training.trainer import Learner, Trainer, freeze_unseen_pieces
from oodnas.translation.loading import locate
from oodnas.translation.model_folder import read_model


@dataclass(frozen=True)
class Blueprint:
    settings: Settings
    candidates: Candidates

    @property
    def sizes(self) -> ModelSettings:
        raise NotImplementedError

    @property
    def schedule(self) -> WeightSchedule:
        raise NotImplementedError

    @property
    def recipe(self) -> RecipeSettings | None:
        raise NotImplementedError

    @property
    def passes(self) -> int:
        """The approximate cost of one step, in forward passes."""
        return 3

    def build(self, data: PreparedData, device: torch.device) -> Learner:
        raise NotImplementedError

    def count_computed_parameters(self, vocab_size: int) -> int:
        """Count the parameters that one forward pass uses."""
        return self.count_parameters(vocab_size)

    def count_parameters(self, vocab_size: int) -> int:
        with torch.device("meta"):
            return Seq2Seq(self.candidates, self.sizes, vocab_size).count_parameters()

    def training_pairs(self, data: PreparedData) -> TokenPairs:
        return data.train_with_offers() if uses_lexicon(self.candidates) else data.train

    def held_out(self, data: PreparedData, pairs: TokenPairs) -> TokenPairs:
        """Return pairs that are not trained on, with offers if the model needs them."""
        return data.with_offers(pairs) if uses_lexicon(self.candidates) else pairs

    def trainer(
        self, data: PreparedData, device: torch.device, seed: tuple[int, ...], rows: Indices | None = None
    ) -> Trainer[Seq2Seq]:
        """Build the model and its batches under the recipe, if there is one. `seed` orders the batches."""
        model = Seq2Seq(self.candidates, self.sizes, len(data.tokenizer), self.settings.compute)
        if self.settings.init_from:
            model.load_state_dict(read_model(locate(self.settings.init_from))[0].state_dict())
        else:
            self._initialise(model)
        batches = self.batches(self.training_pairs(data), device, seed, data.epoch_rows(rows), self._rewrite(data))
        model.to(device)
        if self.settings.init_from and self.settings.train.freeze_unseen:
            freeze_unseen_pieces(model, data.train)
        return Trainer(model, batches, self.schedule)

    def batches(
        self,
        pairs: TokenPairs,
        device: torch.device,
        seed: tuple[int, ...],
        rows: Indices | None = None,
        rewrite: Rewrite | None = None,
    ) -> BatchStream:
        pass_tokens, bucketed = self.settings.compute.pass_tokens, self.settings.batching == "bucketed"
        return BatchStream(pairs, self.schedule.batch_tokens, seed, device, rows, pass_tokens, rewrite, bucketed)

    def _initialise(self, model: Seq2Seq) -> None:
        copies = bool(self.recipe and self.recipe.copying_start)
        if copies:
            start_as_copier(model)
        if self.settings.space.even_start:
            even_out(model, SMALL_SCALE if copies else 1.0)

    def _rewrite(self, data: PreparedData) -> Rewrite | None:
        shares = (self.recipe.invented_words, self.recipe.slots) if self.recipe else ()
        return Rewriting.of(data, *shares) if any(shares) else None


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


class TrainingBlueprint(Blueprint):
    @property
    def sizes(self) -> ModelSettings:
        return self.settings.model

    @property
    def schedule(self) -> WeightSchedule:
        return self.settings.train

    @property
    def recipe(self) -> RecipeSettings:
        return self.settings.recipe

    def encode(self, data: PreparedData, pairs: list[Pair]) -> TokenPairs:
        return self.held_out(data, data.encode(pairs))

    def build(self, data: PreparedData, device: torch.device) -> Learner:
        seed = self.settings.seed
        set_seed(seed, device)
        if not self.settings.method.trains_on_shift:
            return self.trainer(data, device, (seed,))
        trainer = self.trainer(data, device, (seed, 0, 1))
        upper = self.batches(self.training_pairs(data), device, (seed, 0, 2), data.epoch_rows())
        return no_nas_program(self.settings, trainer, upper)


def _halves(count: int, seed: int) -> list[Indices]:
    return np.array_split(np.random.default_rng(seed).permutation(count), 2)

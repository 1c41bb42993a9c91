"""Blueprints: picklable descriptions of what a phase trains, from which every process builds the same `Learner`."""

from dataclasses import dataclass
from typing import NamedTuple

import torch

from oodnas.config.settings import ModelSettings, RecipeSettings, Settings, WeightSchedule
from oodnas.corpora.text import Pair
from oodnas.data.batching import BatchStream
from oodnas.data.pools import Rewrite
from oodnas.data.prepared import PreparedData
from oodnas.data.token_store import Indices, TokenPairs
from oodnas.model.architecture import Candidates, uses_lexicon
from oodnas.model.devices import set_seed
from oodnas.model.initialisation import SMALL_SCALE, even_out, start_as_copier
from oodnas.model.seq2seq import Seq2Seq
from oodnas.training.rewriting import Rewriting
from oodnas.training.trainer import Learner, Trainer, freeze_unseen_pieces
from oodnas.translation.loading import locate
from oodnas.translation.torch_translator import Translator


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

    def held_out(self, data: PreparedData, pairs: TokenPairs, lexicon_share: float = 1.0) -> TokenPairs:
        """Return pairs that are not trained on, with offers if the model needs them."""
        return data.with_offers(pairs, lexicon_share) if uses_lexicon(self.candidates) else pairs

    def trainer(
        self, data: PreparedData, device: torch.device, seed: tuple[int, ...], rows: Indices | None = None
    ) -> Trainer[Seq2Seq]:
        """Build the model and its batches under the recipe, if there is one. `seed` orders the batches."""
        model = Seq2Seq(self.candidates, self.sizes, len(data.tokenizer), self.settings.compute)
        if self.settings.init_from:
            model.load_state_dict(Translator.load(locate(self.settings.init_from), "cpu").model.state_dict())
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
        tokens, pool_size = self.schedule.batch_tokens, self.settings.recipe.pool_size
        return BatchStream(pairs, tokens, seed, device, rows, pass_tokens, rewrite, bucketed, pool_size=pool_size)

    def _initialise(self, model: Seq2Seq) -> None:
        copies = bool(self.recipe and self.recipe.copying_start)
        if copies:
            start_as_copier(model)
        if self.settings.space.even_start:
            even_out(model, SMALL_SCALE if copies else 1.0)

    def _rewrite(self, data: PreparedData) -> Rewrite | None:
        shares = (self.recipe.invented_words, self.recipe.slots) if self.recipe else ()
        return Rewriting.of(data, *shares) if any(shares) else None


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
        set_seed(self.settings.seed, device)
        return self.trainer(data, device, (self.settings.seed,))


class Work(NamedTuple):
    """Steps that a run expects to take. Until the architecture is known, the blueprint is a guess."""

    phase: str
    steps: range
    blueprint: Blueprint

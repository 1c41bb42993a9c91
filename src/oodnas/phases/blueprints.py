"""What a phase steps, described so that any process can build the same one."""

from dataclasses import dataclass

import torch

from oodnas.data.batching import BatchStream, Rewrite
from oodnas.data.prepare import PreparedData, prepare
from oodnas.model.architecture import Candidates
from oodnas.model.copying import start_as_copier
from oodnas.model.seq2seq import Seq2Seq
from oodnas.problems.program import Program
from oodnas.search.selection import ArchitectureWeights
from oodnas.search.stages import Stage
from oodnas.settings import Settings
from oodnas.training.learner import Learner, PlainLearner


def data_for(settings: Settings) -> PreparedData:
    data = prepare(settings.data)
    learns_abroad = settings.searches and settings.runs_levels and settings.method.judge_on == "ood_valid"
    return data.reserving_ood_valid() if learns_abroad else data


@dataclass(frozen=True)
class Blueprint:
    settings: Settings
    candidates: Candidates

    def build(self, data: PreparedData, device: torch.device) -> Learner:
        raise NotImplementedError


@dataclass(frozen=True)
class SearchBlueprint(Blueprint):
    stage: Stage

    def build(self, data: PreparedData, device: torch.device) -> Program:
        settings, stage = self.settings, self.stage
        torch.manual_seed(settings.seed + 7919 * (stage.index + 1))
        model = Seq2Seq(self.candidates, stage.model, len(data.tokenizer), settings.compute).to(device)
        alphas = ArchitectureWeights(self.candidates).to(device)
        search = settings.search.model_copy(update={"steps": len(stage.steps)})
        settings = settings.model_copy(update={"search": search})
        foreign = {"stand_in": data.stand_in, "ood_valid": data.ood_valid}.get(settings.method.judge_on)
        judged = data.train if foreign is None else data.encode(foreign)
        return Program.for_search(settings, model, alphas, data.train, judged, stage.index)


class TrainingBlueprint(Blueprint):
    def build(self, data: PreparedData, device: torch.device) -> Learner:
        settings, train = self.settings, self.settings.train
        torch.manual_seed(settings.seed)
        model = Seq2Seq(self.candidates, settings.model, len(data.tokenizer), settings.compute)
        if settings.recipe.copying_start:
            start_as_copier(model)
        model.to(device)
        rewrite = _rewriter(settings, data)
        if settings.method.trains_on_shift:
            return Program.for_training(settings, model, data.train, rewrite)
        batches = BatchStream(
            data.train,
            train.batch_tokens,
            (settings.seed,),
            device,
            pass_tokens=settings.compute.pass_tokens,
            rewrite=rewrite,
        )
        return PlainLearner(model, batches, train)


def _rewriter(settings: Settings, data: PreparedData) -> Rewrite | None:
    if not settings.recipe.invented_words:
        return None
    from oodnas.training.invented_words import InventedWords  # scikit-learn is slow to import

    return InventedWords(settings.recipe.invented_words, data.train, data.tokenizer, settings.data.max_tokens)

"""What a phase steps, described so that any process can build the same one."""

from dataclasses import dataclass

import torch

from oodnas.data.batching import BatchStream
from oodnas.data.prepare import PreparedData, prepare
from oodnas.model.architecture import Candidates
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
        return Program.for_search(settings, model, alphas, data.train, data.encode(data.ood_valid), stage.index)


class TrainingBlueprint(Blueprint):
    def build(self, data: PreparedData, device: torch.device) -> Learner:
        settings, train = self.settings, self.settings.train
        torch.manual_seed(settings.seed)
        model = Seq2Seq(self.candidates, settings.model, len(data.tokenizer), settings.compute).to(device)
        if settings.method.trains_on_shift:
            return Program.for_training(settings, model, data.train)
        batches = BatchStream(
            data.train, train.batch_tokens, (settings.seed,), device, None, settings.compute.pass_tokens
        )
        return PlainLearner(model, batches, train)

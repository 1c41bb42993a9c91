"""The architecture search, stage by stage."""

import torch

from oodnas.devices import describe_device
from oodnas.model.architecture import Architecture, search_space
from oodnas.model.seq2seq import Seq2Seq
from oodnas.pipeline.phase import Job, Phase
from oodnas.problems.program import Program
from oodnas.runs.checkpoints import State
from oodnas.runs.files import write_json
from oodnas.runs.folder import SEARCH_FORMAT
from oodnas.search.selection import ArchitectureWeights, OperationWeights, derive, prune
from oodnas.search.stages import Stage, plan_stages


class Search(Phase):
    name = "search"

    def __init__(self, job: Job) -> None:
        super().__init__(job)
        self.stages = plan_stages(self.settings.search, self.settings.model)
        # The operation weights at the end of each stage before the present one.
        self.tables: list[OperationWeights] = self.resumed["tables"] if self.resumed else []

    def own_state(self) -> State:
        return {"tables": self.tables}

    def run(self) -> Architecture:
        for stage in self.stages[len(self.tables) :]:
            self.tables.append(self._run_stage(stage))
        summary = {
            "format": SEARCH_FORMAT,
            "steps": self.step,
            "seconds": self.seconds,
            "device": describe_device(self.job.device),
            "stages": [
                {"layers": stage.model.layers, "steps": len(stage.steps), "operations": table}
                for stage, table in zip(self.stages, self.tables, strict=True)
            ],
        }
        write_json(self.job.folder.search, summary)
        return derive(self.tables[-1])

    def _run_stage(self, stage: Stage) -> OperationWeights:
        """Every stage starts afresh, with only the candidates that the last one left."""
        settings, data, device = self.settings, self.job.data, self.job.device
        candidates = prune(self.tables[-1], settings.search.prune) if self.tables else search_space()
        torch.manual_seed(settings.seed + 7919 * (stage.index + 1))
        model = Seq2Seq(candidates, stage.model, len(data.tokenizer)).to(device)
        alphas = ArchitectureWeights(candidates).to(device)
        search = settings.search.model_copy(update={"steps": len(stage.steps)})
        program = Program(settings.model_copy(update={"search": search}), model, alphas, data.train, stage.index)
        title = f"Searching, stage {stage.index + 1} of {len(self.stages)}" if len(self.stages) > 1 else "Searching"
        self.run_steps(program, stage.steps[-1], title, lambda: {"stage": stage.index + 1})
        return alphas.table()

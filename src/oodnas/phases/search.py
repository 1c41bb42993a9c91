"""The architecture search, stage by stage."""

import gc

from oodnas.devices import describe_device
from oodnas.model.architecture import search_space
from oodnas.phases.blueprints import SearchBlueprint
from oodnas.phases.phase import Job, Phase
from oodnas.problems.program import Program
from oodnas.progress import log
from oodnas.runs.folder import SEARCH_FORMAT
from oodnas.search.advice import describe_analysis, search_warnings
from oodnas.search.selection import OperationWeights, prune
from oodnas.search.stages import Stage, plan_stages
from oodnas.storage.checkpoints import StateDict
from oodnas.storage.files import write_json


class Search(Phase):
    name = "search"

    def __init__(self, job: Job) -> None:
        super().__init__(job)
        self.stages = plan_stages(self.settings.search, self.settings.model)
        # The operation weights at the end of each stage before the present one.
        self.tables: list[OperationWeights] = self.resumed["tables"] if self.resumed else []

    def own_state(self) -> StateDict:
        return {"tables": self.tables}

    def run(self) -> None:
        """Ends by writing `search.json`."""
        for stage in self.stages[len(self.tables) : -1]:
            self.tables.append(self._run_stage(stage).operation_weights())
            gc.collect()  # Betty's problems refer to one another, which keeps a supernet alive
        program = self._run_stage(self.stages[-1])
        self.tables.append(program.operation_weights())
        shift = program.analyse_shift()
        warnings = search_warnings(self.tables[-1], shift)
        if shift:
            log.info("%s", describe_analysis(shift))
        for warning in warnings:
            log.warning("%s", warning)
        data = self.job.data
        summary = {
            "format": SEARCH_FORMAT,
            "steps": self.step,
            "seconds": self.seconds,
            "device": describe_device(self.job.device),
            "stages": [
                {"layers": stage.model.layers, "steps": len(stage.steps), "operations": table}
                for stage, table in zip(self.stages, self.tables, strict=True)
            ],
            "shift": shift,
            # Only described, once the architecture is settled: no test text steers the search.
            "domains": program.analyse_domains({name: data.encode(pairs) for name, pairs in data.tests.items()}),
            "warnings": warnings,
        }
        write_json(self.job.folder.search, summary)

    def _run_stage(self, stage: Stage) -> Program:
        """Every stage starts afresh, with only the candidates that the last one left."""
        candidates = prune(self.tables[-1], self.settings.search.prune) if self.tables else search_space()
        blueprint = SearchBlueprint(self.settings, candidates, stage)
        program = blueprint.build(self.job.data, self.job.device)
        title = f"Searching, stage {stage.index + 1} of {len(self.stages)}" if len(self.stages) > 1 else "Searching"
        self.run_steps(blueprint, program, stage.steps[-1], title, lambda: {"stage": stage.index + 1})
        return program

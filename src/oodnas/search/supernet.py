"""The differentiable search, stage by stage."""

import gc
from functools import partial

from oodnas.model.devices import describe_device
from oodnas.model.space import SearchSpace
from oodnas.problems.diagnostics import SAMPLE, Diagnostics
from oodnas.problems.logits import OperationWeights
from oodnas.problems.program import Program
from oodnas.search.blueprints import SearchBlueprint
from oodnas.search.result import SearchResult, StageResult, assess_convergence, search_warnings
from oodnas.search.selection import prune
from oodnas.search.stages import Stage, plan_stages
from oodnas.storage.checkpoints import StateDict
from oodnas.training.job import Job
from oodnas.training.phase import Phase
from oodnas.training.rewriting import shifted_in_words


class Search(Phase):
    name = "search"

    def __init__(self, job: Job, space: SearchSpace) -> None:
        super().__init__(job)
        self.space = space
        self.stages = plan_stages(self.settings.search, self.settings.model, space)
        self.refuse_fewer_steps("search.steps", self.settings.search.steps, "searched")
        # The operation weights at the end of each stage before the present one.
        self.tables: list[OperationWeights] = self.resumed["tables"] if self.resumed else []

    def own_state(self) -> StateDict:
        return {"tables": self.tables}

    def run(self) -> SearchResult:
        earlier = None
        for stage in self.stages[len(self.tables) : -1]:
            program = self._run_stage(stage, earlier)
            self.tables.append(program.diagnostics.operation_weights())
            earlier = program if self.settings.search.keep_weights else None
            del program
            gc.collect()  # Betty's problems refer to one another, which keeps a supernet alive
        diagnostics = self._run_stage(self.stages[-1], earlier).diagnostics
        table, shift, data = diagnostics.operation_weights(), diagnostics.shift(), self.job.data
        held_out = partial(SearchBlueprint(self.settings, self.space.candidates, self.stages[-1]).held_out, data)
        word_shift = self._word_shift(diagnostics)
        convergence = assess_convergence(table, self.stages[-1].steps, self.job.folder.metrics.read())
        return SearchResult(
            steps=self.step,
            seconds=self.seconds,
            device=describe_device(self.job.device),
            stages=[
                StageResult(layers=stage.model.layers, steps=len(stage.steps), operations=weights)
                for stage, weights in zip(self.stages, [*self.tables, table], strict=True)
            ],
            convergence=convergence,
            indirect_share=diagnostics.indirect_share(),
            shift=shift,
            # The tests are only measured, after the weights are final, so no test text affects the search.
            domains=diagnostics.domains({name: held_out(data.encode(pairs)) for name, pairs in data.tests.items()}),
            word_shift=word_shift,
            warnings=search_warnings(table, convergence, shift, len(self.stages), self.settings.route.chooses),
        )

    def _word_shift(self, diagnostics: Diagnostics) -> dict[str, float] | None:
        if not (share := self.settings.perturbation.invented_words):
            return None
        shifted = shifted_in_words(self.job.data, diagnostics.pairs.sample(SAMPLE), share)
        return diagnostics.domains({"words": shifted})["words"]

    def _run_stage(self, stage: Stage, earlier: Program | None) -> Program:
        """Run one stage on the candidates that survived pruning. It continues from `earlier`, if that is given."""
        candidates = prune(self.tables[-1], self.settings.search.prune) if self.tables else self.space.candidates
        blueprint = SearchBlueprint(self.settings, candidates, stage)
        program = blueprint.build(self.job.data, self.job.device)
        if earlier:
            program.take_over(earlier)
        title = f"Searching, stage {stage.index + 1} of {len(self.stages)}" if len(self.stages) > 1 else "Searching"
        self.run_steps(blueprint, program, stage.steps[-1], title, lambda: {"stage": stage.index + 1})
        return program

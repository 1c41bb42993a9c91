"""The paper's strategy: learn a weight for every candidate in a supernet, and propose the likeliest architectures."""

import gc
from collections.abc import Callable
from dataclasses import replace
from itertools import chain, islice

from oodnas.errors import OtherRunError
from oodnas.model.architecture import is_node
from oodnas.model.space import SearchSpace
from oodnas.phases.blueprints import SearchBlueprint, WarmUpBlueprint
from oodnas.phases.forecast import Work
from oodnas.phases.job import Job
from oodnas.phases.search import Search
from oodnas.progress import log
from oodnas.search.advice import describe_analysis
from oodnas.search.result import SearchResult
from oodnas.search.selection import drawn_within, likeliest_within, with_other_heads
from oodnas.search.stages import plan_stages
from oodnas.settings import Settings
from oodnas.strategies.base import Proposal, Strategy


class Differentiable(Strategy):
    def __init__(self, settings: Settings, space: SearchSpace) -> None:
        super().__init__(settings, space)
        self.stages = plan_stages(settings.search, settings.model, space)
        self.uses_pseudo_ood = settings.method.judge_on == "pseudo_ood"

    def propose(self, job: Job) -> Proposal:
        result = SearchResult.read(job.folder)
        if result is None or result.steps != self.settings.search.steps:
            result = self._search(job.holding_out_pseudo_ood() if self.uses_pseudo_ood else job, result)
            gc.collect()  # frees the supernet
        return _proposal(self, result)

    def work(self) -> list[Work]:
        work = []
        for stage in self.stages:  # which candidates are pruned is not known yet, but how many is
            dropped = stage.index * self.settings.search.prune
            candidates = {
                decision: names[: len(names) - dropped] if is_node(decision) else names
                for decision, names in self.space.candidates.items()
            }
            if warmup := stage.warmup_steps:
                work.append(Work(Search.name, stage.steps[:warmup], WarmUpBlueprint(self.settings, candidates, stage)))
            warm = SearchBlueprint(self.settings, candidates, replace(stage, warmup_steps=0))
            work.append(Work(Search.name, stage.steps[warmup:], warm))
        return work

    def _search(self, job: Job, earlier: SearchResult | None) -> SearchResult:
        search = Search(job, self.space)
        if earlier and not search.resumed:
            raise OtherRunError(
                f"search.steps: the search in {job.folder.path} cannot go on, as its checkpoints have been deleted. "
                f"Go back to search.steps={earlier.steps}, or start a new run with out=FOLDER."
            )
        result = search.run()
        if result.shift:
            log.info("%s", describe_analysis(result.shift))
        log.info("%s", result.convergence)
        for warning in result.warnings:
            log.warning("%s", warning)
        return result


class Transferred(Strategy):
    """`search_data`: the same search, done by a run of its own on another corpus."""

    def __init__(self, settings: Settings, space: SearchSpace, search: Callable[[], SearchResult]) -> None:
        super().__init__(settings, space)
        self.search = search

    def propose(self, job: Job) -> Proposal:
        result = self.search()
        return _proposal(self, result)


def _proposal(strategy: Strategy, result: SearchResult) -> Proposal:
    settings, table, budget = strategy.settings, result.operation_weights, strategy.space.budget
    # In a space so wide that it is sampled, the next likeliest architectures differ in nothing that matters.
    ranking = drawn_within(table, budget, settings.seed) if settings.search.paths else likeliest_within(table, budget)
    return Proposal(chain(islice(ranking, 1), with_other_heads(table, budget, settings.select.heads), ranking), result)

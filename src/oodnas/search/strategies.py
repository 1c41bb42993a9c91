"""Strategies propose architectures. `method.strategy` names one in `STRATEGIES`."""

import gc
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, islice

from oodnas.config.settings import HAND_MADE, Settings
from oodnas.config.settings.keys import MODEL_SIZES, override_key
from oodnas.errors import OtherRunError, SettingsError
from oodnas.model.architecture import Architecture, is_node
from oodnas.model.space import SearchSpace
from oodnas.plugins import Registry
from oodnas.progress import log
from oodnas.search.result import SearchResult, describe_analysis, resolve_architecture
from oodnas.search.selection import drawn_within, likeliest_within, with_other_heads
from oodnas.search.supernet import Search, SearchBlueprint, WarmUpBlueprint, plan_stages
from oodnas.training.blueprints import Work
from oodnas.training.job import Job


@dataclass(frozen=True)
class Proposal:
    architectures: Iterable[Architecture]  # best first; it may be lazy and endless, as a selector takes what it needs
    search: SearchResult | None = None


class Strategy:
    """Proposes architectures from a space. Refuse bad settings in `__init__`, which runs before any data is read."""

    uses_pseudo_ood = False  # whether `propose` calls `job.holding_out_pseudo_ood()`
    most_proposals: int | None = None  # for the estimate of the run's time

    def __init__(self, settings: Settings, space: SearchSpace) -> None:
        self.settings = settings
        self.space = space

    def propose(self, job: Job) -> Proposal:
        """Propose architectures. A resumed run calls this again until one is chosen, so it must be deterministic."""
        raise NotImplementedError

    def known_architecture(self) -> Architecture | None:
        """Return the first proposal, if it is known without data. A run then resumes only if it is unchanged."""
        return None

    def work(self) -> list[Work]:
        """Return the training steps that `propose` will take."""
        return []


class Fixed(Strategy):
    """No search: one given architecture."""

    most_proposals = 1

    def __init__(self, settings: Settings, space: SearchSpace, name: str) -> None:
        """`name` is a shipped name, a JSON file or a run folder."""
        super().__init__(settings, space)
        self.architecture = resolve_architecture(name, settings.model.layers)
        typed = set(map(override_key, settings.command))
        typed |= set(MODEL_SIZES if "model" in typed else ())
        if not settings.init_from and (both := typed & dict(self.architecture.overrides).keys()):
            raise SettingsError(f"{min(both)}: {name} has its own value for it. Change it there, or leave it out.")

    def known_architecture(self) -> Architecture:
        return self.architecture

    def propose(self, job: Job) -> Proposal:
        return Proposal([self.architecture])


class RandomDraws(Strategy):
    """Seeded uniform draws from the space: the control that every search must beat."""

    def __init__(self, settings: Settings, space: SearchSpace) -> None:
        super().__init__(settings, space)
        self.most_proposals = settings.method.draws or settings.select.size
        self.draws = list(islice(space.draws(settings.seed), self.most_proposals))

    def known_architecture(self) -> Architecture:
        return self.draws[0]

    def propose(self, job: Job) -> Proposal:
        return Proposal(self.draws)


class Differentiable(Strategy):
    """The paper's strategy: learn a weight for every candidate in a supernet, and propose the likeliest choices."""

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
    # A space that needs `search.paths` is so wide that the runners-up hardly differ from the best, so sample instead.
    ranking = drawn_within(table, budget, settings.seed) if settings.search.paths else likeliest_within(table, budget)
    return Proposal(chain(islice(ranking, 1), with_other_heads(table, budget, settings.select.heads), ranking), result)


STRATEGIES: Registry[Callable[[Settings, SearchSpace], Strategy]] = Registry(
    "strategy",
    {
        "differentiable": Differentiable,
        "random": RandomDraws,
        **{name: partial(Fixed, name=name) for name in HAND_MADE},
    },
)


def build_strategy(settings: Settings, space: SearchSpace) -> Strategy:
    """Build the method's strategy, or `Fixed` if the `architecture` setting is given."""
    strategy = STRATEGIES.find(settings.method.strategy, "method.strategy")
    return strategy(settings, space) if settings.architecture is None else Fixed(settings, space, settings.architecture)

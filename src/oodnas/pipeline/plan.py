"""The parts that a run's settings name, built and checked before any data is read."""

from collections.abc import Callable
from dataclasses import dataclass

from oodnas.model.architecture import SHIPPED
from oodnas.model.space import SearchSpace
from oodnas.phases.blueprints import TrainingBlueprint
from oodnas.phases.forecast import Work
from oodnas.phases.retraining import Retraining
from oodnas.pipeline.preflight import check_before_data
from oodnas.plugins import load_plugins
from oodnas.search.result import SearchResult
from oodnas.selectors import Selector, build_selector
from oodnas.settings import Settings
from oodnas.strategies import Strategy, build_strategy
from oodnas.strategies.differentiable import Transferred


@dataclass(frozen=True)
class Plan:
    settings: Settings
    strategy: Strategy
    selector: Selector

    @property
    def uses_pseudo_ood(self) -> bool:
        return self.strategy.uses_pseudo_ood or self.selector.uses_pseudo_ood or self.settings.data.pseudo_ood

    def work(self) -> list[Work]:
        """Return every stretch of training steps, in order."""
        settings, architecture = self.settings, self.strategy.known_architecture() or SHIPPED["transformer"]
        blueprint = TrainingBlueprint(settings, architecture.candidates())
        choosing = [*self.strategy.work(), *self.selector.work(self.strategy.most_proposals)]
        training = Work(Retraining.name, range(1, settings.train.steps + 1), blueprint)
        trains_reverse = settings.back_translation.text and not settings.back_translation.model
        reverse = [Work("reverse", training.steps, blueprint)] if trains_reverse else []
        return choosing if settings.until == "search" else [*choosing, *reverse, training]


def make_plan(settings: Settings, search_elsewhere: Callable[[], SearchResult] | None = None) -> Plan:
    load_plugins(settings.plugins)
    space = SearchSpace.of_run(settings)
    check_before_data(settings)
    strategy = Transferred(settings, space, search_elsewhere) if search_elsewhere else build_strategy(settings, space)
    return Plan(settings, strategy, build_selector(settings))

"""Selectors choose among the architectures that a strategy proposes. `select.name` names one in `SELECTORS`."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from oodnas.config.settings import Settings
from oodnas.errors import SettingsError
from oodnas.model.architecture import SHIPPED, Architecture
from oodnas.plugins import Registry
from oodnas.search.halving import halving_work, run_halving
from oodnas.search.result import resolve_architecture
from oodnas.search.selection import without_equivalents
from oodnas.search.trials import Judge, Standings
from oodnas.search.variation import with_varied_settings
from oodnas.training.blueprints import Work
from oodnas.training.job import Job


@dataclass(frozen=True)
class Selection:
    architecture: Architecture
    standings: Standings | None = None  # the trials behind the choice, for the report


class Selector:
    """Chooses among a strategy's proposals. Refuse bad settings in `__init__`, which runs before any data is read."""

    def __init__(self, settings: Settings) -> None:
        if settings.selects_on_ood_valid and settings.data.ood_valid is None:
            raise SettingsError("select.judge_on=ood_valid needs data.ood_valid: a corpus, or the name of a test.")
        self.settings = settings

    @property
    def uses_pseudo_ood(self) -> bool:
        """Whether `select` calls `job.holding_out_pseudo_ood()`, as a `Judge` by chrF++ does."""
        return self.settings.route.chooses and self.settings.select.judge_by == "chrf"

    def select(self, job: Job, proposals: Iterator[Architecture]) -> Selection:
        """Choose from `proposals`: best first, without repeats, at least one, and possibly endless."""
        raise NotImplementedError

    def work(self, most_proposals: int | None) -> list[Work]:
        """Return the training steps that `select` will take."""
        return []


class Top(Selector):
    """Takes the first proposal, as in the paper."""

    def select(self, job: Job, proposals: Iterator[Architecture]) -> Selection:
        return Selection(next(proposals))


class Halving(Selector):
    """Trains the proposals briefly beside the controls: the plain Transformer, and those of `select.also`."""

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        also = (resolve_architecture(name, settings.model.layers, "select.also") for name in settings.select.also)
        self.controls = list(without_equivalents([SHIPPED["transformer"], *also]))

    def select(self, job: Job, proposals: Iterator[Architecture]) -> Selection:
        judge = Judge(job)
        return Selection(
            run_halving(judge, self.controls, with_varied_settings(proposals, job.settings)), judge.standings
        )

    def work(self, most_proposals: int | None) -> list[Work]:
        settings, select = self.settings, self.settings.select
        if fixed := settings.route.fixed:
            given = resolve_architecture(fixed, settings.model.layers)
            return halving_work(settings, list(without_equivalents([*self.controls, given]))[1:], 0)
        return halving_work(settings, self.controls[1:], min(select.size, most_proposals or select.size))


SELECTORS: Registry[Callable[[Settings], Selector]] = Registry("selector", {"top": Top, "halving": Halving})


def build_selector(settings: Settings) -> Selector:
    """Build the selector. A run that fine-tunes, or asks for the plain Transformer, always gets `Top`."""
    selector = SELECTORS.find(settings.select.name, "select.name")
    return selector(settings) if settings.route.chooses else Top(settings)

"""What every selector offers."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from oodnas.model.architecture import Architecture
from oodnas.phases.forecast import Work
from oodnas.phases.job import Job
from oodnas.phases.trials import Trial
from oodnas.search.standings import Standings
from oodnas.settings import Settings


@dataclass(frozen=True)
class Selection:
    architecture: Architecture
    trials: Sequence[Trial] = ()  # the evidence, which the report shows
    standings: Standings | None = None  # the same, of successive halving


class Selector:
    """Chooses among a strategy's proposals. It is built before any data is read, so refuse bad settings there."""

    uses_pseudo_ood = False  # whether `select` calls `try_architecture` or `job.holding_out_pseudo_ood()`

    def __init__(self, settings: Settings) -> None:
        self.settings = settings

    def select(self, job: Job, proposals: Iterator[Architecture]) -> Selection:
        """`proposals` come best first, without repeats. There is at least one, and there may be no end to them."""
        raise NotImplementedError

    def work(self, most_proposals: int | None) -> list[Work]:
        """Return the training steps that `select` will take."""
        return []

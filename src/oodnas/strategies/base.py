"""What every strategy offers."""

from collections.abc import Iterable
from dataclasses import dataclass

from oodnas.model.architecture import Architecture
from oodnas.model.space import SearchSpace
from oodnas.phases.forecast import Work
from oodnas.phases.job import Job
from oodnas.search.result import SearchResult
from oodnas.settings import Settings


@dataclass(frozen=True)
class Proposal:
    architectures: Iterable[Architecture]  # best first; it may be lazy and endless, as a selector takes what it needs
    search: SearchResult | None = None


class Strategy:
    """Proposes architectures from a space. It is built before any data is read, so refuse bad settings there."""

    uses_pseudo_ood = False  # whether `propose` calls `job.holding_out_pseudo_ood()`
    most_proposals: int | None = None  # for the estimate of the run's time

    def __init__(self, settings: Settings, space: SearchSpace) -> None:
        self.settings = settings
        self.space = space

    def propose(self, job: Job) -> Proposal:
        """A resumed run calls this again until an architecture has been chosen, so it must propose the same ones."""
        raise NotImplementedError

    def known_architecture(self) -> Architecture | None:
        """Return the first proposal, if it needs no data. A run is then resumed only while that stays the same."""
        return None

    def work(self) -> list[Work]:
        """Return the training steps that `propose` will take."""
        return []

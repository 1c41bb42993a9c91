"""No search: one given architecture."""

from oodnas.model.architecture import Architecture
from oodnas.model.space import SearchSpace
from oodnas.phases.job import Job
from oodnas.search.result import resolve_architecture
from oodnas.settings import Settings
from oodnas.strategies.base import Proposal, Strategy


class Fixed(Strategy):
    most_proposals = 1

    def __init__(self, settings: Settings, space: SearchSpace, name: str) -> None:
        """`name` is a shipped name, a JSON file or a run folder."""
        super().__init__(settings, space)
        self.architecture = resolve_architecture(name, settings.model.layers)

    def known_architecture(self) -> Architecture:
        return self.architecture

    def propose(self, job: Job) -> Proposal:
        return Proposal([self.architecture])

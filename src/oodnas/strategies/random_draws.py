"""Seeded uniform draws from the space: the control that every search must beat."""

from itertools import islice

from oodnas.model.architecture import Architecture
from oodnas.model.space import SearchSpace
from oodnas.phases.job import Job
from oodnas.settings import Settings
from oodnas.strategies.base import Proposal, Strategy


class RandomDraws(Strategy):
    def __init__(self, settings: Settings, space: SearchSpace) -> None:
        super().__init__(settings, space)
        self.most_proposals = settings.method.draws or settings.select.size
        self.draws = list(islice(space.draws(settings.seed), self.most_proposals))

    def known_architecture(self) -> Architecture:
        return self.draws[0]

    def propose(self, job: Job) -> Proposal:
        return Proposal(self.draws)

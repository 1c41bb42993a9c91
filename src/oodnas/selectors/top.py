"""`select=top`: the strategy's first proposal, as in the paper."""

from collections.abc import Iterator

from oodnas.model.architecture import Architecture
from oodnas.phases.job import Job
from oodnas.selectors.base import Selection, Selector


class Top(Selector):
    def select(self, job: Job, proposals: Iterator[Architecture]) -> Selection:
        return Selection(next(proposals))

"""`select=shortlist`: a few architectures get equal short trainings, and the pseudo out-of-domain split chooses."""

import math
from collections.abc import Iterator
from itertools import islice

from oodnas.model.architecture import SHIPPED, Architecture
from oodnas.phases.blueprints import TrainingBlueprint
from oodnas.phases.forecast import Work
from oodnas.phases.job import Job
from oodnas.phases.trials import Trial, try_architecture
from oodnas.progress import log
from oodnas.search.selection import without_equivalents
from oodnas.selectors.base import Selection, Selector
from oodnas.settings import Settings


class Shortlist(Selector):
    uses_pseudo_ood = True

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self.always_tried = self.find_controls()

    def select(self, job: Job, proposals: Iterator[Architecture]) -> Selection:
        """A tie goes to the earlier trial, and so to the plain Transformer."""
        select, trials = self.settings.select, []
        candidates = list(without_equivalents([*self.always_tried, *islice(proposals, select.size)]))
        for number, architecture in enumerate(candidates, 1):
            log.info("Shortlist, %d of %d: %s", number, len(candidates), architecture)
            trials.append(try_architecture(job, architecture, select.steps))
        return Selection(max(trials, key=self.merit).architecture, trials)

    def merit(self, trial: Trial) -> float:
        select = self.settings.select
        return trial.chrf - select.penalty * math.log2(trial.costs[select.cost])

    def work(self, most_proposals: int | None) -> list[Work]:
        settings, select = self.settings, self.settings.select
        count = len(self.always_tried) + self.count_proposals(most_proposals)
        blueprint = TrainingBlueprint(settings, SHIPPED["transformer"].candidates())
        return [Work("shortlist", range(1, select.steps + 1), blueprint)] * count

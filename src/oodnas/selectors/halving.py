"""`select=halving`: the proposals train side by side, and each round drops the half that does worst on shifted text."""

import math
from collections.abc import Iterator
from itertools import islice, pairwise

from oodnas.data.token_store import TokenPairs
from oodnas.errors import SettingsError, TrainingError
from oodnas.model.architecture import SHIPPED, Architecture
from oodnas.phases.blueprints import TrainingBlueprint
from oodnas.phases.contender import Contender
from oodnas.phases.forecast import Work
from oodnas.phases.job import Job
from oodnas.progress import log
from oodnas.search.selection import without_equivalents
from oodnas.search.standings import Standings, ranking
from oodnas.selectors.base import Selection, Selector
from oodnas.settings import Settings
from oodnas.storage.files import write_json
from oodnas.training.invented_words import shifted_in_words

_JUDGED_PAIRS = 1000


def plan_rounds(proposals: int, steps: int) -> list[tuple[int, int]]:
    """Return each round's number of proposals, and the step that it ends at. Two are left in the last."""
    count = max(math.ceil(math.log2(max(proposals, 1))), 1)
    return [(math.ceil(proposals / 2**done), max(steps >> (count - 1 - done), 1)) for done in range(count)]


class Halving(Selector):
    """The controls go through every round, so the winner has beaten the plain Transformer at equal steps, or is it."""

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        if settings.select.penalty:
            raise SettingsError("select.penalty is in chrF++, and halving compares losses. Set space.budget instead.")
        if settings.selects_on_ood_valid and settings.data.ood_valid is None:
            raise SettingsError("select.judge_on=ood_valid needs data.ood_valid: a corpus, or the name of a test.")
        self.controls = self.find_controls()

    def select(self, job: Job, proposals: Iterator[Architecture]) -> Selection:
        select, controls = self.settings.select, self.controls
        alive = list(without_equivalents([*controls, *islice(proposals, select.size)]))[len(controls) :]
        stored = Standings.read(job.folder)
        known = {(one.candidate, one.steps): one for played in (stored.rounds if stored else []) for one in played}
        record = Standings(
            judged_on="ood_valid" if self.settings.selects_on_ood_valid else "shifted", judged_by=select.judge_by
        )
        log.info("%s", record.legend)
        rounds, text = plan_rounds(len(alive), select.steps), self._text(job)
        for number, (size, steps) in enumerate(rounds, 1):
            log.info("Halving, round %d of %d: to step %d", number, len(rounds), steps)
            record.rounds.append([])
            for candidate in (*controls, *alive[:size]):
                standing = known.get((candidate, steps))
                record.rounds[-1].append(
                    standing or Contender(job, candidate).stand_at(steps, text, candidate in controls)
                )
                if not standing and not job.folder.architecture.is_file():  # it must not contradict a stored choice
                    write_json(job.folder.halving, record.to_json())
                log.info("%s: %s", record.rounds[-1][-1], candidate)
            left = [one.candidate for _, one in ranking(record.rounds[-1])]
            controls, alive = [one for one in controls if one in left], [one for one in left if one not in controls]
            if not left:
                raise TrainingError("Every candidate's training has diverged. Start a new run with a lower train.lr.")
        return Selection(left[0], standings=record)

    def _text(self, job: Job) -> TokenPairs:
        data = job.data
        if self.settings.selects_on_ood_valid:
            return data.encode(data.ood_valid).sample(_JUDGED_PAIRS)
        return shifted_in_words(data, data.encode(data.valid).sample(_JUDGED_PAIRS))

    def work(self, most_proposals: int | None) -> list[Work]:
        rounds = plan_rounds(self.count_proposals(most_proposals), self.settings.select.steps)
        blueprint = TrainingBlueprint(self.settings, SHIPPED["transformer"].candidates())
        return [
            Work(Contender.name, range(first + 1, last + 1), blueprint)
            for (_, first), (size, last) in pairwise([(0, 0), *rounds])
            for _ in range(len(self.controls) + size)
            if last > first
        ]

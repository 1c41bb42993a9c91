"""`select=halving`: the proposals train side by side, and each round drops the half that does worst on shifted text."""

import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice, pairwise

import numpy as np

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
        if len(text := self._text(job)) == 1:  # reliance needs another sentence's source
            job = replace(job, settings=job.settings.with_values({"select.judge_by": "loss"}))
            log.warning("Halving has one pair to judge on, so its choice means little. Give it more.")
        record = Standings(
            judged_on="ood_valid" if self.settings.selects_on_ood_valid else "shifted",
            judged_by=job.settings.select.judge_by,
        )
        log.info("%s", record.legend)
        rounds = plan_rounds(len(alive), select.steps)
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
        shifted = shifted_in_words(data, clean := data.encode(data.valid).sample(_JUDGED_PAIRS))
        if np.array_equal(shifted.target.tokens, clean.target.tokens):
            log.warning(
                "No word of the validation text could be aligned, as in a script without spaces, so halving judges "
                "on it unchanged. Give data.ood_valid to judge on another domain."
            )
        return shifted

    def work(self, most_proposals: int | None) -> list[Work]:
        rounds = plan_rounds(self.count_proposals(most_proposals), self.settings.select.steps)
        blueprint = TrainingBlueprint(self.settings, SHIPPED["transformer"].candidates())
        return [
            Work(Contender.name, range(first + 1, last + 1), blueprint)
            for (_, first), (size, last) in pairwise([(0, 0), *rounds])
            for _ in range(len(self.controls) + size)
            if last > first
        ]

"""`select=halving`: the proposals train side by side, and each round drops the worse half."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import islice, pairwise

import numpy as np

from oodnas.data.token_store import TokenPairs
from oodnas.errors import SettingsError, TrainingError
from oodnas.model.architecture import SHIPPED, Architecture
from oodnas.phases.blueprints import TrainingBlueprint
from oodnas.phases.contender import Contender
from oodnas.phases.forecast import Work
from oodnas.phases.job import Job
from oodnas.phases.trials import try_architecture
from oodnas.progress import log
from oodnas.search.result import resolve_architecture
from oodnas.search.selection import without_equivalents
from oodnas.search.standings import JudgedText, Standing, Standings, ranking
from oodnas.selectors.base import Selection, Selector
from oodnas.settings import Settings
from oodnas.storage.files import write_json
from oodnas.training.invented_words import shifted_in_words

Judge = Callable[[Architecture, int, bool], Standing]  # of a candidate, a step, and whether it is a control

_JUDGED_PAIRS = 1000


def plan_rounds(proposals: int, steps: int, count: int | None = None) -> list[tuple[int, int]]:
    """Return each round's number of proposals, and the step that it ends at. By default, two are left in the last."""
    count = count or max(math.ceil(math.log2(max(proposals, 1))), 1)
    return [(math.ceil(proposals / 2**done), max(steps >> (count - 1 - done), 1)) for done in range(count)]


class Halving(Selector):
    """The controls go through every round, so the winner has beaten the plain Transformer at equal steps, or is it."""

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        if settings.selects_on_ood_valid and settings.data.ood_valid is None:
            raise SettingsError("select.judge_on=ood_valid needs data.ood_valid: a corpus, or the name of a test.")
        also = (resolve_architecture(name, settings.model.layers, "select.also") for name in settings.select.also)
        self.controls = list(without_equivalents([SHIPPED["transformer"], *also]))
        self.uses_pseudo_ood = settings.select.judge_by == "chrf"

    def select(self, job: Job, proposals: Iterator[Architecture]) -> Selection:
        select, controls = self.settings.select, self.controls
        alive = list(without_equivalents([*controls, *islice(proposals, select.size)]))[len(controls) :]
        record, judge = self._judge(job)
        rounds = plan_rounds(len(alive), select.steps, select.rounds)
        for number, (size, steps) in enumerate(rounds, 1):
            field = [*controls, *alive[:size]]
            log.info("Halving, round %d of %d: %d candidates train to step %d", number, len(rounds), len(field), steps)
            record.rounds.append([])
            for candidate in field:
                record.rounds[-1].append(judge(candidate, steps, candidate in controls))
            if not job.folder.architecture.is_file():  # it must not contradict a stored choice
                write_json(job.folder.halving, record.to_json())
            left = [one.candidate for _, one in ranking(record.rounds[-1])]
            if not left:
                raise TrainingError("Every candidate's training has diverged. Start a new run with a lower train.lr.")
            for place, candidate in enumerate(left, 1):
                log.info("  %d. %s", place, candidate.name)
            controls, alive = [one for one in controls if one in left], [one for one in left if one not in controls]
        translated = [one for played in record.rounds for one in played if one.chrf is not None]
        return Selection(left[0], [try_architecture(job, one.candidate, one.steps) for one in translated], record)

    def _judge(self, job: Job) -> tuple[Standings, Judge]:
        """Return an empty record, and the function that trains a candidate to a step and measures it."""
        if self.uses_pseudo_ood:
            return Standings(judged_on="pseudo_ood", judged_by="chrf"), partial(_translate, job)
        name, text = self._text(job)
        if len(text) == 1:  # reliance needs another sentence's source
            job = replace(job, settings=job.settings.with_values({"select.judge_by": "loss"}))
            log.warning("Halving has one pair to judge on, so its choice means little. Give it more.")
        stored = Standings.read(job.folder)
        known = {(one.candidate, one.steps): one for played in (stored.rounds if stored else []) for one in played}

        def measure(candidate: Architecture, steps: int, is_control: bool) -> Standing:
            return known.get((candidate, steps)) or Contender(job, candidate).stand_at(steps, text, is_control)

        return Standings(judged_on=name, judged_by=job.settings.select.judge_by), measure

    def _text(self, job: Job) -> tuple[JudgedText, TokenPairs]:
        data = job.data
        if self.settings.selects_on_ood_valid:
            return "ood_valid", data.encode(data.ood_valid).sample(_JUDGED_PAIRS)
        clean = data.encode(data.valid).sample(_JUDGED_PAIRS)
        if self.settings.select.judge_on != "shifted":
            return "valid", clean
        shifted = shifted_in_words(data, clean)
        if np.array_equal(shifted.target.tokens, clean.target.tokens):
            log.warning(
                "No word of the validation text could be aligned, as in a script without spaces, so halving judges "
                "on it unchanged. Give data.ood_valid to judge on another domain."
            )
        return "shifted", shifted

    def work(self, most_proposals: int | None) -> list[Work]:
        settings, select = self.settings, self.settings.select
        is_control = (settings.architecture or settings.method.strategy) in select.also
        rounds = plan_rounds(min(select.size, most_proposals or select.size) - is_control, select.steps, select.rounds)
        blueprint = TrainingBlueprint(settings, SHIPPED["transformer"].candidates())
        return [
            Work(Contender.name, range(first + 1, last + 1), blueprint)
            for (_, first), (size, last) in pairwise([(0, 0), *rounds])
            for _ in range(len(self.controls) + size)
            if last > first
        ]


def _translate(job: Job, candidate: Architecture, steps: int, is_control: bool) -> Standing:
    trial = try_architecture(job, candidate, steps)
    return Standing(
        architecture=candidate.to_json(),
        control=is_control,
        parameters=trial.costs["parameters"],
        steps=steps,
        seconds=trial.training.seconds,
        nll=trial.training.valid_nll,
        chrf=trial.chrf,
    )

"""An early estimate of how long the whole run will take."""

from collections.abc import Sequence
from dataclasses import dataclass

from oodnas.phases.blueprints import Blueprint
from oodnas.progress import duration, log

_SAMPLE_SECONDS = 10
_LONG = 2 * 3600
_SMALLER_SCALES = {"paper": "scale=small or scale=quick", "small": "scale=quick"}


@dataclass(frozen=True)
class Work:
    """A stretch of steps that a run expects to take. Until the architecture is known, the blueprint is a likely one."""

    phase: str
    steps: range
    blueprint: Blueprint

    def step_cost(self, vocab_size: int) -> float:
        blueprint = self.blueprint
        return blueprint.passes * blueprint.schedule.batch_tokens * blueprint.count_computed_parameters(vocab_size)


class Forecast:
    """Times the first steps, and scales that by the arithmetic of the steps still to come."""

    def __init__(self, work: Sequence[Work], vocab_size: int) -> None:
        self.work = work
        self.vocab_size = vocab_size
        self._seconds: list[float] = []
        self._told = False

    def observe(self, phase: str, step: int, seconds: float) -> None:
        if self._told:
            return
        self._seconds.append(seconds)
        places = [index for index, work in enumerate(self.work) if work.phase == phase and step in work.steps]
        warm = self._seconds[1:]  # the first step also rewrites and sorts an epoch's pairs
        if sum(warm) < _SAMPLE_SECONDS or not places:
            return
        self._told = True
        present, *later = self.work[places[0] :]
        cost = present.step_cost(self.vocab_size)
        steps_left = present.steps[-1] - step + sum(len(w.steps) * w.step_cost(self.vocab_size) for w in later) / cost
        total = steps_left * sum(warm) / len(warm) + sum(self._seconds)
        smaller = _SMALLER_SCALES.get(present.blueprint.settings.scale) if total > _LONG else None
        advice = f" For a shorter one, use {smaller}." if smaller else ""
        log.info("Estimated total time: about %s, before evaluation.%s", duration(total), advice)

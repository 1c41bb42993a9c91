"""An early estimate of how long the whole run will take."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from oodnas.phases.blueprints import Blueprint
from oodnas.progress import duration, log

_SAMPLE_SECONDS = 10
_LONG = 2 * 3600
_SMALLER_SCALES = {"paper": "scale=small or scale=quick", "small": "scale=quick"}


@dataclass(frozen=True)
class Work:
    """Steps that a run expects to take. Until the architecture is known, the blueprint is a guess."""

    phase: str
    steps: range
    blueprint: Blueprint

    def step_cost(self, vocab_size: int) -> float:
        blueprint = self.blueprint
        return blueprint.passes * blueprint.schedule.batch_tokens * blueprint.count_computed_parameters(vocab_size)


class Forecast:
    """Times the first steps, and extrapolates by the estimated cost of the remaining steps."""

    def __init__(self, work: Sequence[Work], vocab_size: int) -> None:
        self.work = work
        self.vocab_size = vocab_size
        self._steps: list[tuple[float, float]] = []  # the seconds and the cost of each
        self._told = False

    @cached_property
    def _costs(self) -> list[float]:
        return [work.step_cost(self.vocab_size) for work in self.work]

    def observe(self, phase: str, step: int, seconds: float) -> None:
        if self._told:
            return
        places = [index for index, work in enumerate(self.work) if work.phase == phase and step in work.steps]
        if not places:
            return
        self._steps.append((seconds, self._costs[places[0]]))
        warm = self._steps[1:]  # the first step also rewrites and sorts an epoch's pairs
        if (timed := sum(seconds for seconds, _ in warm)) < _SAMPLE_SECONDS:
            return
        self._told = True
        present, *later = self.work[places[0] :]
        counts = [present.steps[-1] - step, *(len(work.steps) for work in later)]
        left = sum(count * cost for count, cost in zip(counts, self._costs[places[0] :], strict=True))
        total = self._steps[0][0] + timed * (1 + left / sum(cost for _, cost in warm))
        smaller = _SMALLER_SCALES.get(present.blueprint.settings.scale) if total > _LONG else None
        advice = f" For a shorter one, use {smaller}." if smaller else ""
        log.info("Estimated total time: about %s, before evaluation.%s", duration(total), advice)

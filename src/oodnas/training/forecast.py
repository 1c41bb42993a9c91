"""A running estimate of how long the whole run will take."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from oodnas.progress import duration, log
from oodnas.training.blueprints import Blueprint

_SAMPLE_SECONDS = 10
_DECODING_PASSES = 3  # translating a token costs about this many forward passes for each hypothesis, and once more
_CHARACTERS_PER_TOKEN = 3.5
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
    """Times the steps as they are taken. Phases that have not begun are estimated by the cost of their steps."""

    def __init__(self, work: Sequence[Work], vocab_size: int, scored_characters: int = 0) -> None:
        self.work = work
        self.vocab_size = vocab_size
        self.scored_characters = scored_characters
        self._place, self._step = 0, 0  # the present work, and its last step
        self._seconds: dict[str, float] = defaultdict(float)  # by phase, without first steps
        self._paid: dict[str, float] = defaultdict(float)  # the cost of the same steps
        self._elapsed = 0.0
        self._told = False

    @cached_property
    def _costs(self) -> list[float]:
        return [work.step_cost(self.vocab_size) for work in self.work]

    def observe(self, phase: str, step: int, seconds: float) -> None:
        """Note a step. Halving's candidates repeat the same steps, so one that is not later begins the next work."""
        self._elapsed += seconds
        places = [place for place, work in enumerate(self.work) if work.phase == phase and step in work.steps]
        first = self._place + (step <= self._step)
        if (place := next((place for place in places if place >= first), None)) is None:
            return
        if self._step and place == self._place:  # a first step also rewrites and sorts the pairs
            self._seconds[phase] += seconds
            self._paid[phase] += self._costs[place]
        self._place, self._step = place, step
        if not self._told and (left := self.seconds_left()) is not None:
            self._told, total = True, self._elapsed + left
            smaller = _SMALLER_SCALES.get(self.work[place].blueprint.settings.scale) if total > _LONG else None
            advice = f" For a shorter one, use {smaller}." if smaller else ""
            log.info("Estimated total time: about %s.%s", duration(total), advice)

    def seconds_left(self) -> float | None:
        """Return the time until the run ends, once enough steps have been timed."""
        if sum(self._seconds.values()) < _SAMPLE_SECONDS:
            return None
        present, *later = self.work[self._place :]
        counts = [present.steps[-1] - self._step, *(len(work.steps) for work in later)]
        steps = zip([present, *later], counts, self._costs[self._place :], strict=True)
        last = self.work[-1]
        passes = _DECODING_PASSES * (last.blueprint.settings.decode.beam + 1)
        token = self._costs[-1] / last.blueprint.passes / last.blueprint.schedule.batch_tokens
        scoring = self._rate(last) * token * passes * self.scored_characters / _CHARACTERS_PER_TOKEN
        return sum(count * cost * self._rate(work) for work, count, cost in steps) + scoring

    def _rate(self, work: Work) -> float:
        """Return the seconds for a unit of cost: the phase's own, or else that of the last phase that was timed."""
        timed = [phase for phase, seconds in self._seconds.items() if seconds >= _SAMPLE_SECONDS / 2]
        phase = work.phase if work.phase in timed else (timed or list(self._seconds))[-1]
        return self._seconds[phase] / self._paid[phase]

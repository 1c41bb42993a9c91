"""An early estimate of how long the whole run will take."""

import torch

from oodnas.model.architecture import SHIPPED, Candidates, search_space
from oodnas.model.seq2seq import Seq2Seq
from oodnas.progress import duration, log
from oodnas.search.stages import plan_stages
from oodnas.settings import ModelSettings, Settings

_SAMPLE_SECONDS = 10
_LONG = 2 * 3600
_SMALLER_SCALES = {"paper": "scale=small or scale=quick", "small": "scale=quick"}


class Forecast:
    """Times the first steps, and scales that by the arithmetic of the steps still to come."""

    def __init__(self, settings: Settings, vocab_size: int) -> None:
        self.settings = settings
        self.vocab_size = vocab_size
        self._seconds: list[float] = []
        self._told = False

    def observe(self, phase: str, step: int, seconds: float) -> None:
        if self._told:
            return
        self._seconds.append(seconds)
        if sum(self._seconds) < _SAMPLE_SECONDS:
            return
        self._told = True
        warm = self._seconds[1:] or self._seconds
        work = self._work()
        first = next(index for index, (name, steps, _) in enumerate(work) if name == phase and step in steps)
        _, steps, cost = work[first]
        left = (steps[-1] - step) * cost + sum(len(steps) * cost for _, steps, cost in work[first + 1 :])
        total = left / cost * sum(warm) / len(warm) + sum(self._seconds)
        smaller = _SMALLER_SCALES.get(self.settings.scale) if total > _LONG else None
        advice = f" For a shorter one, use {smaller}." if smaller else ""
        log.info("Estimated total time: about %s, before evaluation.%s", duration(total), advice)

    def _work(self) -> list[tuple[str, range, float]]:
        """Each stretch of steps, with a step's cost: passes times tokens times parameters."""
        settings, work = self.settings, []
        search, train = settings.search, settings.train
        if settings.searches and not settings.search_data:
            passes = 7 if settings.hypergradient.name == "first_order" else 18  # the others take at least as many
            for stage in plan_stages(search, settings.model):
                space = {
                    node: names[: len(names) - stage.index * search.prune] for node, names in search_space().items()
                }
                work.append(("search", stage.steps, passes * search.batch_tokens * self._size(space, stage.model)))
        cost = 3 * train.batch_tokens * self._size(SHIPPED["transformer"].candidates(), settings.model)
        if settings.shortlists:
            others = set(settings.select.also) - {settings.architecture or settings.method.architecture}
            trials = 1 + len(others) + (settings.select.size if settings.searches else 1)
            work += [("shortlist", range(1, settings.select.steps + 1), cost)] * trials
        if settings.until != "search":
            work.append(("train", range(1, train.steps + 1), cost))
        return work

    def _size(self, candidates: Candidates, model: ModelSettings) -> float:
        with torch.device("meta"):
            return Seq2Seq(candidates, model, self.vocab_size).count_parameters()

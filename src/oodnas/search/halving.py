"""Successive halving: the proposed architectures train side by side, and each round drops the worse half."""

import math
from collections.abc import Iterator
from itertools import islice, pairwise

from oodnas.config.settings import Settings
from oodnas.model.architecture import SHIPPED, Architecture
from oodnas.problems.baselines import training_blueprint
from oodnas.progress import log
from oodnas.search.selection import without_equivalents
from oodnas.search.trials import Contender, Judge, Standings, ranking
from oodnas.training.blueprints import Work

_CRITERIA = {
    "loss": "NLL on {}. Lower is better.",
    "reliance": "reliance on {}. That is how far the NLL rises under another sentence's source, so higher is better.",
    "chrf": "chrF++ on {}. Higher is better.",
}
_TEXTS = {
    "valid": "the validation text",
    "shifted": "validation text with invented words",
    "imitated": "validation text that imitates another domain",
    "ood_valid": "data.ood_valid",
    "pseudo_ood": "the pseudo out-of-domain split",
}
_NEAR_TIE = {"chrf": 0.5, "loss": 0.02, "reliance": 0.02}  # two seeds of one architecture differ by about as much


def run_halving(judge: Judge, controls: list[Architecture], proposals: Iterator[Architecture]) -> Architecture:
    """Return the winner. The controls stay for every round, so it is one of them or has beaten them at equal steps."""
    select = judge.job.settings.select
    alive = list(without_equivalents([*controls, *islice(proposals, select.size)]))[len(controls) :]
    rounds = plan_rounds(len(alive), select.steps, select.rounds)
    for number, (size, steps) in enumerate(rounds, 1):
        field = [*controls, *alive[:size]]
        log.info("Halving, round %d of %d: %d candidates train to step %d", number, len(rounds), len(field), steps)
        left = [one.candidate for one in judge.play_round(field, steps, len(controls))]
        for place, candidate in enumerate(left, 1):
            log.info("  %d. %s", place, candidate.name)
        controls, alive = [one for one in controls if one in left], [one for one in left if one not in controls]
    return left[0]


def plan_rounds(proposals: int, steps: int, count: int | None = None) -> list[tuple[int, int]]:
    """Return each round's number of proposals, and the step that it ends at. By default, two are left in the last."""
    count = count or max(math.ceil(math.log2(max(proposals, 1))), 1)
    return [(math.ceil(proposals / 2**done), max(steps >> (count - 1 - done), 1)) for done in range(count)]


def typical_choice(settings: Settings) -> Architecture:
    """Return what stands in, in estimates, for an architecture that is still to be chosen."""
    follows = "following" in {*settings.space.output_heads, *settings.space.include} - {*settings.space.exclude}
    return SHIPPED["recommended" if follows else "transformer"]


def halving_work(settings: Settings, given: list[Architecture], proposals: int) -> list[Work]:
    """Return halving's training steps. The plain Transformer and the `given` rivals stay to the end."""
    steps, typical = settings.select.steps, training_blueprint(settings, typical_choice(settings))
    rounds = [
        Work(Contender.name, range(first + 1, last + 1), typical)
        for (_, first), (size, last) in pairwise([(0, 0), *plan_rounds(proposals, steps, settings.select.rounds)])
        for _ in range(size)
        if last > first
    ]
    controls = (training_blueprint(settings, one) for one in (SHIPPED["transformer"], *given))
    return [*(Work(Contender.name, range(1, steps + 1), blueprint) for blueprint in controls), *rounds]


def describe_criterion(record: Standings) -> str:
    return f"Candidates are judged by {_CRITERIA[record.judged_by].format(_TEXTS[record.judged_on])}"


def describe_halving(record: Standings) -> str:
    """Say who won the last round, and how sure that choice is."""
    winner, *others = ranking(record.rounds[-1])
    trials = f"In trials of {winner.steps:,} steps"
    if not any(one.control for one in record.rounds[0]):
        outcome = f"{trials}, the best was {winner.candidate.name}."
    elif winner.control:
        outcome = f"{trials}, no proposal beat {winner.candidate.name}, so that was chosen."
    elif any(one.candidate == SHIPPED["transformer"] for one in others):
        outcome = f"{trials}, the chosen architecture beat the plain Transformer."
    else:
        outcome = f"{trials}, the plain Transformer diverged."
    if others and others[0].loss - winner.loss < _NEAR_TIE[record.judged_by]:
        return f"{outcome} It was a near tie with the runner-up, and another seed may choose otherwise."
    return f"{outcome} That rests on one seed."

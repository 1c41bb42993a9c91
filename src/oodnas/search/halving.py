"""Successive halving: the proposed architectures train side by side, and each round drops the worse half."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import islice, pairwise
from typing import Any, Literal

import numpy as np
from pydantic import BaseModel, ValidationError

from oodnas.config.settings import Criterion, Settings
from oodnas.data.token_store import TokenPairs
from oodnas.errors import StorageError, TrainingError
from oodnas.model.architecture import SHIPPED, Architecture
from oodnas.progress import log
from oodnas.search.blueprints import training_blueprint
from oodnas.search.selection import without_equivalents
from oodnas.search.trials import Trial, try_architecture
from oodnas.storage.checkpoints import StateDict
from oodnas.storage.files import write_json
from oodnas.storage.run_folder import HALVING_FORMAT, RunFolder
from oodnas.training.blueprints import TrainingBlueprint
from oodnas.training.forecast import Work
from oodnas.training.job import Job
from oodnas.training.phase import Phase
from oodnas.training.rewriting import shifted_in_words
from oodnas.translation.likelihood import mean_nll_and_reliance

CRITERIA = {
    "loss": ("NLL", "Lower is better."),
    "reliance": ("reliance", "That is how far the NLL rises under another sentence's source, so higher is better."),
    "chrf": ("chrF++", "Higher is better."),
}
JudgedText = Literal["valid", "shifted", "ood_valid", "pseudo_ood"]
_TEXTS = {
    "valid": "the validation text",
    "shifted": "validation text with invented words",
    "ood_valid": "data.ood_valid",
    "pseudo_ood": "the pseudo out-of-domain split",
}

_JUDGED_PAIRS = 1000
_BLOWN_UP = 2  # an NLL this many times a uniform guess's has diverged, and its huge logits would inflate reliance
_NEAR_TIE = {"chrf": 0.5, "loss": 0.02, "reliance": 0.02}  # two seeds of one architecture differ by about as much


def run_halving(
    job: Job, controls: list[Architecture], proposals: Iterator[Architecture]
) -> tuple[Architecture, list[Trial], Standings]:
    """Return the winner, the trials that were scored by translating, and the record of every round.

    The controls stay for every round. So the winner is one of them, or has beaten them all at equal steps.
    """
    select = job.settings.select
    alive = list(without_equivalents([*controls, *islice(proposals, select.size)]))[len(controls) :]
    record, judge = _choose_judge(job)
    rounds = plan_rounds(len(alive), select.steps, select.rounds)
    for number, (size, steps) in enumerate(rounds, 1):
        field = [*controls, *alive[:size]]
        log.info("Halving, round %d of %d: %d candidates train to step %d", number, len(rounds), len(field), steps)
        record.rounds.append([judge(candidate, steps, candidate in controls) for candidate in field])
        if not job.folder.architecture.is_file():  # a stored choice keeps its old record until it is replaced
            write_json(job.folder.halving, record.to_json())
        left = [one.candidate for _, one in ranking(record.rounds[-1])]
        if not left:
            raise TrainingError("Every candidate's training has diverged. Start a new run with a lower train.lr.")
        for place, candidate in enumerate(left, 1):
            log.info("  %d. %s", place, candidate.name)
        controls, alive = [one for one in controls if one in left], [one for one in left if one not in controls]
    translated = [one for played in record.rounds for one in played if one.chrf is not None]
    return left[0], [try_architecture(job, one.candidate, one.steps) for one in translated], record


def plan_rounds(proposals: int, steps: int, count: int | None = None) -> list[tuple[int, int]]:
    """Return each round's number of proposals, and the step that it ends at. By default, two are left in the last."""
    count = count or max(math.ceil(math.log2(max(proposals, 1))), 1)
    return [(math.ceil(proposals / 2**done), max(steps >> (count - 1 - done), 1)) for done in range(count)]


def halving_work(settings: Settings, controls: int, proposals: int) -> list[Work]:
    """Return the training steps that halving will take with this many candidates."""
    rounds = plan_rounds(proposals, settings.select.steps, settings.select.rounds)
    blueprint = TrainingBlueprint(settings, SHIPPED["transformer"].candidates())
    return [
        Work(Contender.name, range(first + 1, last + 1), blueprint)
        for (_, first), (size, last) in pairwise([(0, 0), *rounds])
        for _ in range(controls + size)
        if last > first
    ]


class Standing(BaseModel):
    architecture: dict[str, Any]
    control: bool  # a baseline that was not proposed, and is never dropped
    parameters: int
    steps: int
    seconds: float  # training time of all its steps
    nll: float | None  # on the text that candidates are judged on; None if training diverged
    reliance: float | None = None  # set only with `select.judge_by=reliance`
    chrf: float | None = None  # set only with `select.judge_by=chrf`

    def __str__(self) -> str:
        if self.nll is None:
            return "diverged"
        if self.chrf is not None:
            return f"{self.chrf:.1f}"
        return f"{self.nll:.3f}" if self.reliance is None else f"{self.reliance:.3f} (NLL {self.nll:.3f})"

    @property
    def loss(self) -> float | None:
        """The figure that candidates are ranked by, signed so that lower is better."""
        merit = self.reliance if self.chrf is None else self.chrf
        return self.nll if merit is None else -merit

    @property
    def candidate(self) -> Architecture:
        return Architecture.from_json(self.architecture, "halving.json")


class Standings(BaseModel):
    judged_on: JudgedText
    judged_by: Criterion = "loss"
    rounds: list[list[Standing]] = []

    @property
    def text(self) -> str:
        return _TEXTS[self.judged_on]

    @property
    def legend(self) -> str:
        name, meaning = CRITERIA[self.judged_by]
        return f"Candidates are judged by {name} on {self.text}. {meaning}"

    @property
    def seconds(self) -> float:
        return sum({one.candidate: one.seconds for standings in self.rounds for one in standings}.values())

    @classmethod
    def from_json(cls, content: dict[str, Any] | None, origin: object) -> Standings | None:
        try:
            return cls.model_validate(content) if content else None
        except ValidationError as error:
            raise StorageError(f"The record of the halving in {origin} is damaged. Restore it from a copy.") from error

    @classmethod
    def read(cls, folder: RunFolder) -> Standings | None:
        return cls.from_json(folder.read_halving(), folder.path)

    def to_json(self) -> dict[str, Any]:
        return {"format": HALVING_FORMAT, **self.model_dump()}


def ranking(standings: list[Standing]) -> list[tuple[float, Standing]]:
    """Return the candidates that have not diverged, best first, with their losses. A tie goes to the earlier one."""
    losses = ((loss, one) for one in standings if (loss := one.loss) is not None)
    return sorted(losses, key=lambda pair: pair[0])


def describe_halving(record: Standings) -> str:
    """Say who won the last round, and how sure that choice is."""
    (least, winner), *others = ranking(record.rounds[-1])
    trials = f"In trials of {winner.steps:,} steps"
    if winner.control:
        outcome = f"{trials}, no proposal beat {winner.candidate.name}, so that was chosen."
    elif any(one.candidate == SHIPPED["transformer"] for _, one in others):
        outcome = f"{trials}, the chosen architecture beat the plain Transformer."
    else:
        outcome = f"{trials}, the plain Transformer diverged."
    if others and others[0][0] - least < _NEAR_TIE[record.judged_by]:
        return f"{outcome} It was a near tie with the runner-up, and another seed may choose otherwise."
    return f"{outcome} That rests on one seed."


Judge = Callable[[Architecture, int, bool], Standing]  # takes a candidate, a step, and whether it is a control


def _choose_judge(job: Job) -> tuple[Standings, Judge]:
    """Return an empty record, and the function that trains a candidate to a step and measures it."""
    if job.settings.select.judge_by == "chrf":
        return Standings(judged_on="pseudo_ood", judged_by="chrf"), partial(_translate, job)
    name, text = _judged_text(job)
    if len(text) == 1:  # reliance needs another sentence's source
        job = replace(job, settings=job.settings.with_values({"select.judge_by": "loss"}))
        log.warning("Halving has one pair to judge on, so its choice means little. Give it more.")
    stored = Standings.read(job.folder)
    known = {(one.candidate, one.steps): one for played in (stored.rounds if stored else []) for one in played}

    def measure(candidate: Architecture, steps: int, is_control: bool) -> Standing:
        return known.get((candidate, steps)) or Contender(job, candidate).train_and_measure(steps, text, is_control)

    return Standings(judged_on=name, judged_by=job.settings.select.judge_by), measure


def _judged_text(job: Job) -> tuple[JudgedText, TokenPairs]:
    data = job.data
    if job.settings.selects_on_ood_valid:
        return "ood_valid", data.encode(data.ood_valid).sample(_JUDGED_PAIRS)
    clean = data.encode(data.valid).sample(_JUDGED_PAIRS)
    if job.settings.select.judge_on != "shifted":
        return "valid", clean
    shifted = shifted_in_words(data, clean)
    if np.array_equal(shifted.target.tokens, clean.target.tokens):
        log.warning(
            "No word of the validation text could be aligned, as in a script without spaces, so halving judges "
            "on it unchanged. Give data.ood_valid to judge on another domain."
        )
    return "shifted", shifted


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


class Contender(Phase):
    """One candidate's training. Its rounds add up to one schedule of `select.steps` steps, with the run's recipe."""

    name = "halving"
    pauses = True

    def __init__(self, job: Job, architecture: Architecture) -> None:
        steps = job.settings.select.steps
        folder = RunFolder(job.folder.trials / f"{architecture.fingerprint()}-{steps}")
        folder.path.mkdir(parents=True, exist_ok=True)
        super().__init__(replace(job, settings=job.settings.with_values({"train.steps": steps}), folder=folder))
        self.architecture = architecture

    def own_state(self) -> StateDict:
        return {}

    def train_and_measure(self, steps: int, text: TokenPairs, is_control: bool) -> Standing:
        """Train up to step `steps`, and measure the model on `text`. A finished round is read from disk."""
        path = self.job.folder.path / f"step-{steps}.json"
        if not path.is_file():
            write_json(path, self._play(steps, text, is_control).model_dump())
        return Standing.model_validate_json(path.read_bytes())

    def _play(self, steps: int, text: TokenPairs, is_control: bool) -> Standing:
        blueprint = training_blueprint(self.settings, self.architecture)
        learner = blueprint.build(self.job.data, self.job.device)
        try:
            self.run_steps(blueprint, learner, steps, "Trying")
            tokens = self.settings.train.batch_tokens, self.settings.compute.pass_tokens
            nll, reliance = mean_nll_and_reliance(learner.model, blueprint.held_out(self.job.data, text), *tokens)
        except TrainingError:
            nll = reliance = math.nan
        is_sound = math.isfinite(reliance) and nll < _BLOWN_UP * math.log(len(self.job.data.tokenizer))
        return Standing(
            architecture=self.architecture.to_json(),
            control=is_control,
            parameters=learner.model.count_parameters(),
            steps=steps,
            seconds=self.seconds,
            nll=nll if is_sound else None,
            reliance=reliance if is_sound and self.settings.select.judge_by == "reliance" else None,
        )

"""Trials: training a candidate briefly, and measuring it. `halving.json` records them, round by round."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Any, Literal

import numpy as np
from pydantic import BaseModel, ValidationError

from oodnas.config.settings import Criterion
from oodnas.data.prepared import PreparedData
from oodnas.data.token_store import TokenPairs
from oodnas.errors import StorageError, TrainingError
from oodnas.model.architecture import Architecture
from oodnas.model.seq2seq import Trainable
from oodnas.problems.baselines import training_blueprint
from oodnas.progress import log
from oodnas.storage.files import write_json
from oodnas.storage.migrations import upgrade_trial_folder
from oodnas.storage.run_folder import HALVING_FORMAT, RunFolder
from oodnas.training.blueprints import Blueprint
from oodnas.training.imitation import imitating, judged_pairs
from oodnas.training.job import Job
from oodnas.training.phase import Phase
from oodnas.training.retraining import translator_of
from oodnas.training.rewriting import Rewriting
from oodnas.translation.likelihood import mean_nll, mean_nll_and_reliance
from oodnas.translation.scores import validation_chrf

JudgedText = Literal["valid", "shifted", "imitated", "ood_valid", "pseudo_ood"]

_BLOWN_UP = 2  # an NLL this many times a uniform guess's has diverged, and its huge logits would inflate reliance


class Trial(BaseModel):
    """One candidate's figures after `steps` steps."""

    architecture: dict[str, Any]
    control: bool = False  # a baseline that was not proposed, and is never dropped
    parameters: int
    steps: int
    seconds: float  # training time of all its steps
    nll: float | None  # None if training diverged
    reliance: float | None = None  # set only with `select.judge_by=reliance`
    chrf: float | None = None  # set only with `select.judge_by=chrf`

    def __str__(self) -> str:
        if self.nll is None:
            return "diverged"
        if self.chrf is not None:
            return f"{self.chrf:.1f}"
        return f"{self.nll:.3f}" if self.reliance is None else f"{self.reliance:.3f} (NLL {self.nll:.3f})"

    @property
    def loss(self) -> float:
        """The figure that candidates are ranked by, signed so that lower is better. It is infinite after divergence."""
        merit = self.reliance if self.chrf is None else self.chrf
        return math.inf if self.nll is None else self.nll if merit is None else -merit

    @property
    def candidate(self) -> Architecture:
        return Architecture.from_json(self.architecture, "halving.json")


class Standings(BaseModel):
    judged_on: JudgedText
    judged_by: Criterion = "loss"
    rounds: list[list[Trial]] = []

    @property
    def seconds(self) -> float:
        return sum({one.candidate: one.seconds for trials in self.rounds for one in trials}.values())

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


class Judge:
    """Trains candidates, and measures them as `select.judge_on` and `select.judge_by` say."""

    def __init__(self, job: Job) -> None:
        criterion = job.settings.select.judge_by
        self.job = job.holding_out_pseudo_ood() if criterion == "chrf" else job
        name, self.text = _judged_text(self.job)
        if len(self.text) == 1 and criterion != "chrf":  # reliance needs another sentence's source
            criterion = "loss"
            log.warning("Halving has one pair to judge on, so its choice means little. Give it more.")
        self.standings = Standings(judged_on=name, judged_by=criterion)
        stored = Standings.read(job.folder)
        is_stale = criterion == "chrf" and job.folder.architecture.is_file()  # `decode` may have changed since then
        rounds = stored.rounds if stored and not is_stale else []
        self._known = {(one.candidate, one.steps): one for trials in rounds for one in trials}

    def measure(self, model: Trainable, blueprint: Blueprint, data: PreparedData) -> tuple[float, float]:
        """Return the NLL and the reliance, or 0 for that. They are per token of the run's vocabulary, not `data`'s."""
        settings, text, own = self.job.settings, self.text, self.job.data.tokenizer
        if data.tokenizer is not own:
            text = TokenPairs.encode(text.decode(own), data.tokenizer)
        share = settings.imitation.lexicon_share if self.standings.judged_on == "imitated" else 1.0
        text, scale = blueprint.held_out(data, text, share), len(text.target.tokens) / len(self.text.target.tokens)
        if self.standings.judged_by != "reliance":
            return scale * mean_nll(model, text, settings.compute.pass_tokens or settings.train.batch_tokens), 0.0
        nll, reliance = mean_nll_and_reliance(model, text, settings.train.batch_tokens, settings.compute.pass_tokens)
        return scale * nll, scale * reliance

    def play_round(self, candidates: list[Architecture], steps: int, controls: int = 0) -> list[Trial]:
        """Train each candidate to step `steps`, and record the round. The first `controls` of them are controls.

        Return the trials that have not diverged, best first. A resumed run repeats no step and no measurement.
        """
        if steps > self.job.settings.select.steps:
            raise ValueError(f"A trial's schedule ends at select.steps, before step {steps}.")
        trials = [self._known.get((one, steps)) or Contender(self, one).trial(steps) for one in candidates]
        trials = [one.model_copy(update={"control": place < controls}) for place, one in enumerate(trials)]
        self.standings.rounds.append(trials)
        if not self.job.folder.architecture.is_file():  # a stored choice keeps its record until it is replaced
            write_json(self.job.folder.halving, self.standings.to_json())
        if not (ranked := ranking(trials)):
            raise TrainingError("Every candidate's training has diverged. Start a new run with a lower train.lr.")
        return ranked


def ranking(trials: list[Trial]) -> list[Trial]:
    """Return the trials that have not diverged, best first. A tie goes to the earlier one."""
    return sorted((one for one in trials if one.nll is not None), key=lambda one: one.loss)


def _judged_text(job: Job) -> tuple[JudgedText, TokenPairs]:
    data, select = job.data, job.settings.select
    if job.settings.selects_on_ood_valid:
        return "ood_valid", data.encode(data.ood_valid).sample(select.pairs)
    clean = judged_pairs(data).sample(select.pairs)
    if select.judge_by == "chrf":  # only the score is taken on the split
        return "pseudo_ood", clean
    if select.judge_on == "auto" and job.settings.imitation.is_on:
        rewrite = imitating(data, job.settings.imitation)
        return "imitated", rewrite.once(clean) if rewrite else clean
    if select.judge_on != "shifted":
        return "valid", clean
    shifted = Rewriting.of(data, 1.0).once(clean)
    if np.array_equal(shifted.target.tokens, clean.target.tokens):
        log.warning(
            "No word of the validation text could be aligned, as in a script without spaces, so halving judges "
            "on it unchanged. Give data.ood_valid to judge on another domain."
        )
    return "shifted", shifted


class Contender(Phase):
    """One candidate's training. Its rounds add up to one schedule of `select.steps` steps, with the run's recipe."""

    name = "halving"
    pauses = True

    def __init__(self, judge: Judge, architecture: Architecture) -> None:
        job, steps = judge.job, judge.job.settings.select.steps
        folder = RunFolder(job.folder.trials / f"{architecture.fingerprint()}-{steps}")
        upgrade_trial_folder(folder.path)
        folder.path.mkdir(parents=True, exist_ok=True)
        job, warmup = job.for_training(architecture), job.settings.select.lr_warmup
        schedule = {"train.steps": steps} | ({} if warmup is None else {"train.lr_warmup": warmup})
        super().__init__(replace(job, settings=job.settings.with_values(schedule), folder=folder))
        self.judge, self.architecture = judge, architecture

    def trial(self, steps: int) -> Trial:
        """Train up to step `steps`, and measure the model. A finished trial is read from disk."""
        path = self.job.folder.path / f"step-{steps}.json"
        if not path.is_file():
            write_json(path, self._play(steps).model_dump())
        return Trial.model_validate_json(path.read_bytes())

    def _play(self, steps: int) -> Trial:
        if self.step > steps:
            raise ValueError(f"{self.architecture.name} has already trained past step {steps}, and cannot go back.")
        data, blueprint = self.job.data, training_blueprint(self.settings, self.architecture)
        learner, criterion = blueprint.build(data, self.job.device), self.judge.standings.judged_by
        try:
            self.run_steps(blueprint, learner, steps, "Trying")
            nll, reliance = self.judge.measure(learner.model, blueprint, data)
        except TrainingError:
            nll = reliance = math.nan
        size = learner.model.count_parameters()
        trial = Trial(
            architecture=self.architecture.to_json(), parameters=size, steps=steps, seconds=self.seconds, nll=None
        )
        if math.isfinite(reliance) and nll < _BLOWN_UP * math.log(len(data.tokenizer)):
            trial.nll, trial.reliance = nll, reliance if criterion == "reliance" else None
            if criterion == "chrf":
                translator = translator_of(self.job, learner.model, self.architecture)
                trial.chrf = validation_chrf(translator, data.pseudo_ood, "the pseudo out-of-domain split")
        return trial

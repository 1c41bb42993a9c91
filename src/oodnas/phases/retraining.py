"""Training the chosen architecture, from scratch or from `init_from`, with validation and checkpoint averaging."""

import math
from collections import deque
from dataclasses import dataclass
from pathlib import Path

from oodnas.devices import describe_device
from oodnas.errors import TrainingError
from oodnas.model.architecture import Architecture
from oodnas.model.seq2seq import Seq2Seq
from oodnas.phases.blueprints import TrainingBlueprint
from oodnas.phases.job import Job
from oodnas.phases.phase import Phase
from oodnas.progress import log
from oodnas.storage.checkpoints import Checkpoints, StateDict
from oodnas.storage.metrics import Record
from oodnas.training.best_weights import BestWeights
from oodnas.training.trainer import Learner
from oodnas.training.validation import is_still_improving, mean_nll
from oodnas.translation.model_config import TranslatorConfig
from oodnas.translation.model_folder import read_model
from oodnas.translation.torch_translator import Translator


@dataclass(frozen=True)
class TrainingSummary:
    steps: int
    planned_steps: int  # more than `steps` if training stopped early
    seconds: float
    device: str
    averaged_steps: list[int]  # of the snapshots in the final model
    valid_nll: float
    still_improving: bool | None = None  # None where it is not known


@dataclass(frozen=True)
class TrainedModel:
    translator: Translator
    summary: TrainingSummary


class Retraining(Phase):
    name = "train"
    title = "Training"

    def __init__(self, job: Job, architecture: Architecture) -> None:
        super().__init__(job)
        self.architecture = architecture
        self.train = self.settings.train
        self.valid = job.data.encode(job.data.valid)
        self.blueprint = TrainingBlueprint(self.settings, architecture.candidates())
        self.learner = self.blueprint.build(job.data, job.device)
        self.model = self.learner.model
        self.best = BestWeights(job.folder.checkpoints, self.train.average)
        if self.resumed:
            self._resume_from(self.resumed)
        self._saved_rankings = deque([self.best.state_dict()], maxlen=Checkpoints.KEPT)

    def _resume_from(self, state: StateDict) -> None:
        self.refuse_fewer_steps("train.steps", self.train.steps, "trained")
        self.best.load_state_dict(state["best"])
        if self.train.steps > state["planned_steps"]:  # a longer schedule is a fresh chance to improve
            self.best.since_best = 0

    def own_state(self) -> StateDict:
        return {"best": self.best.state_dict(), "planned_steps": self.train.steps}

    def after_step(self) -> Record:
        if self.step % self.train.validate_every and self.step < self.train.steps:
            return {}
        nll = self._validate()
        self.best.consider(self.model, self.step, nll)
        return {"valid/nll": nll}

    def stops_early(self) -> bool:
        return self.train.patience is not None and self.best.since_best >= self.train.patience

    def save(self, learner: Learner) -> None:
        super().save(learner)
        self._saved_rankings.append(self.best.state_dict())
        self.best.prune(list(self._saved_rankings))

    def run(self) -> TrainedModel:
        settings, data = self.settings, self.job.data
        self.run_steps(self.blueprint, self.learner, self.train.steps, self.title)
        if self.step < self.train.steps:
            log.info("Stopped at step %d: %d validations brought no gain", self.step, self.best.since_best)
        elif self.best.last_step != self.step:  # train.steps was lowered to the checkpoint's step
            self.after_step()
        nll, averaged = self.best.load_average(self.model, self._validate)
        knows_slots = settings.recipe.slots > 0
        if settings.init_from:
            start, _, _, theirs = read_model(Path(settings.init_from).expanduser())
            self._move_towards(start, self.train.keep_start)
            nll, knows_slots = self._validate(), knows_slots or theirs.slots
        if not math.isfinite(nll):
            raise TrainingError(
                f"Training had diverged by step {self.step}. Start a new run with a lower train.lr. If there was "
                f"a search, architecture={settings.out} keeps it."
            )
        config = TranslatorConfig.of_run(settings, knows_slots)
        summary = TrainingSummary(
            self.step,
            self.train.steps,
            self.seconds,
            describe_device(self.job.device),
            averaged,
            nll,
            self._is_still_improving(),
        )
        return TrainedModel(Translator(self.model.eval(), data.tokenizer, self.architecture, config), summary)

    def _move_towards(self, other: Seq2Seq, share: float) -> None:
        for ours, theirs in zip(self.model.parameters(), other.parameters(), strict=True):
            ours.detach().lerp_(theirs.detach().to(ours.device), share)

    def _is_still_improving(self) -> bool | None:
        records = (record for record in self.job.folder.metrics.read() if record["phase"] == self.name)
        return is_still_improving({record["step"]: nll for record in records if (nll := record.get("valid/nll"))})

    def _validate(self) -> float:
        return mean_nll(self.model, self.valid, self.settings.compute.pass_tokens or self.train.batch_tokens)

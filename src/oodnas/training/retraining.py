"""Training the final model, from scratch or from `init_from`, with validation and checkpoint averaging."""

import math
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import cast

from torch import nn

from oodnas.errors import DamagedError, TrainingError
from oodnas.model.architecture import Architecture
from oodnas.model.devices import describe_device
from oodnas.model.seq2seq import Seq2Seq, Trainable
from oodnas.progress import log
from oodnas.storage.checkpoints import Checkpoints, StateDict, load_state, numbered_files, save_state
from oodnas.storage.metrics import Record
from oodnas.training.blueprints import TrainingBlueprint
from oodnas.training.job import Job
from oodnas.training.phase import Phase
from oodnas.training.trainer import Learner
from oodnas.translation.likelihood import is_still_improving, mean_nll
from oodnas.translation.loading import locate
from oodnas.translation.model_config import TranslatorConfig, read_config
from oodnas.translation.torch_translator import Translator


class BestWeights:
    """Keeps the `count` snapshots with the lowest validation loss, as files in `folder`."""

    def __init__(self, folder: Path, count: int) -> None:
        self.folder = folder
        self.count = count
        self.ranking: list[tuple[float, int]] = []  # (loss, step), best first
        self.since_best = 0  # validations since the best one
        self.last_step = 0

    def consider(self, model: Trainable, step: int, loss: float) -> None:
        self.last_step = step
        loss = loss if math.isfinite(loss) else math.inf
        self.ranking = sorted([*self.ranking, (loss, step)])[: self.count]
        self.since_best = 0 if self.ranking[0] == (loss, step) else self.since_best + 1
        if (loss, step) in self.ranking:
            save_state(self._path(step), model.state_dict())

    def load_average(self, model: Trainable, validate: Callable[[], float]) -> tuple[float, list[int]]:
        """Load the mean of the best k snapshots, for the k that validates best. Return its loss and steps."""
        snapshots = self._whole_snapshots()
        if (first := next(snapshots, None)) is None:
            return validate(), [self.last_step]
        best_loss, steps, best, best_count = first[0], [first[1]], first[2], 1
        mean = best
        for _, step, weights in snapshots:
            steps.append(step)
            mean = {name: mean[name].lerp(value, 1 / len(steps)) for name, value in weights.items()}
            model.load_state_dict(mean)
            if (loss := validate()) < best_loss:
                best, best_loss, best_count = mean, loss, len(steps)
        model.load_state_dict(best)
        return best_loss, sorted(steps[:best_count])

    def _whole_snapshots(self) -> Iterator[tuple[float, int, StateDict]]:
        for loss, step in self.ranking:
            try:
                yield loss, step, load_state(self._path(step))
            except DamagedError:
                log.warning("%s is missing or damaged, so the final model is made without it.", self._path(step))

    def prune(self, states: list[StateDict]) -> None:
        """Delete the snapshots that are in none of `states`, which are results of `state_dict`."""
        needed = {self._path(step) for state in states for _, step in state["ranking"]}
        for path in set(numbered_files(self.folder, "weights")) - needed:
            path.unlink()

    def state_dict(self) -> StateDict:
        return {"ranking": list(self.ranking), "since_best": self.since_best, "last_step": self.last_step}

    def load_state_dict(self, state: StateDict) -> None:
        self.ranking, self.since_best, self.last_step = state["ranking"], state["since_best"], state["last_step"]

    def _path(self, step: int) -> Path:
        return self.folder / f"weights-{step:09d}.safetensors"


@dataclass(frozen=True)
class TrainingSummary:
    steps: int
    planned_steps: int  # more than `steps` if training stopped early
    seconds: float
    device: str
    averaged_steps: list[int]  # of the snapshots in the final model
    valid_nll: float
    still_improving: bool | None = None  # None where it is not known


class Training(Phase):
    name = "train"
    title = "Training"

    def __init__(self, job: Job, blueprint: TrainingBlueprint) -> None:
        super().__init__(job)
        self.train = self.settings.train
        self.valid = blueprint.encode(job.data, job.data.valid)
        self.blueprint = blueprint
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

    def fit(self, start: Callable[[], nn.Module] | None = None) -> TrainingSummary:
        """Train, and leave the final weights in `model`. `start` gives the network that is being fine-tuned."""
        self.run_steps(self.blueprint, self.learner, self.train.steps, self.title)
        if self.step < self.train.steps:
            log.info("Stopped at step %d: %d validations brought no gain", self.step, self.best.since_best)
        elif self.best.last_step != self.step:  # train.steps was lowered to the checkpoint's step
            self.after_step()
        nll, averaged = self.best.load_average(self.model, self._validate)
        if start:
            for ours, theirs in zip(self.model.parameters(), start().parameters(), strict=True):
                ours.detach().lerp_(theirs.detach().to(ours.device), self.train.keep_start)
            nll = self._validate()
        if not math.isfinite(nll):
            raise TrainingError(
                f"Training had diverged by step {self.step}. Start a new run with a lower train.lr. If there was "
                f"a search, architecture={self.settings.out} keeps it."
            )
        device, is_improving = describe_device(self.job.device), self._is_still_improving()
        return TrainingSummary(self.step, self.train.steps, self.seconds, device, averaged, nll, is_improving)

    def _is_still_improving(self) -> bool | None:
        records = (record for record in self.job.folder.metrics.read() if record["phase"] == self.name)
        return is_still_improving({record["step"]: nll for record in records if (nll := record.get("valid/nll"))})

    def _validate(self) -> float:
        return mean_nll(self.model, self.valid, self.settings.compute.pass_tokens or self.train.batch_tokens)


class Retraining(Training):
    """The training of one of our architectures."""

    def __init__(self, job: Job, architecture: Architecture, blueprint: TrainingBlueprint) -> None:
        super().__init__(job.for_training(architecture), blueprint)
        self.architecture = architecture

    def run(self) -> tuple[Translator, TrainingSummary]:
        start = locate(self.settings.init_from) if self.settings.init_from else None
        summary = self.fit((lambda: Translator.load(start, "cpu").model) if start else None)
        return translator_of(self.job, self.model, self.architecture), summary


def translator_of(job: Job, trained: Trainable, architecture: Architecture) -> Translator:
    settings, data, model = job.settings, job.data, cast(Seq2Seq, trained.eval())
    start = read_config(locate(settings.init_from))[1] if settings.init_from else None
    config = TranslatorConfig.of_run(settings, settings.recipe.slots > 0 or bool(start and start.slots))
    if not model.uses_lexicon:
        return Translator(model, data.tokenizer, architecture, config)
    if start and not (settings.data.valid or settings.data.held_out):  # the validation pairs were trained on
        config = config.model_copy(update={"put_back": start.put_back})
        return Translator(model, data.tokenizer, architecture, config, data.lexicon)
    return Translator(model, data.tokenizer, architecture, config, data.lexicon).with_fitted_length(data.valid)

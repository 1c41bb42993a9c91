"""The step loop that the search and retraining share: progress, metrics and checkpoints."""

from __future__ import annotations

import time
from collections.abc import Callable
from dataclasses import dataclass

import torch

from oodnas.data.prepare import PreparedData
from oodnas.devices import get_random_state, set_random_state
from oodnas.pipeline.forecast import Forecast
from oodnas.progress import log, progress_bar
from oodnas.runs.checkpoints import Checkpoints, State
from oodnas.runs.folder import RunFolder
from oodnas.runs.metrics import Record
from oodnas.settings import Settings
from oodnas.training.learner import Learner


@dataclass(frozen=True)
class Job:
    """What every phase of a run works with."""

    settings: Settings
    data: PreparedData
    folder: RunFolder
    device: torch.device
    forecast: Forecast


class Phase:
    """A resumable run of numbered steps. Subclasses add their own state and what follows each step."""

    name: str

    def __init__(self, job: Job) -> None:
        self.job = job
        self.settings = job.settings
        self.checkpoints = Checkpoints(job.folder.checkpoints, self.name)
        self.step = 0
        self.seconds = 0.0
        self._resumed = self.checkpoints.latest()
        if self._resumed:
            self.step, self.seconds = self._resumed["step"], self._resumed["seconds"]

    @property
    def resumed(self) -> State | None:
        """The subclass's own state, from the checkpoint that the phase starts at."""
        return self._resumed["phase"] if self._resumed else None

    def own_state(self) -> State:
        raise NotImplementedError

    def after_step(self) -> Record:
        """Metrics that must be logged at this step, if any."""
        return {}

    def stops_early(self) -> bool:
        return False

    def run_steps(self, learner: Learner, last: int, title: str, extra: Callable[[], Record] = dict) -> None:
        """Advance `learner` to step `last`, first restoring it if the phase is resuming."""
        self._restore(learner, last)
        with progress_bar(title, " steps", last, self.step) as bar:
            while self.step < last and not self.stops_early():
                started = time.perf_counter()
                learner.step()
                self.step += 1
                self.job.forecast.observe(self.name, self.step, time.perf_counter() - started)
                record = self.after_step()
                ends = self.step == last or self.stops_early()
                if record or ends or self.step % self.settings.log_every == 0:
                    record = extra() | learner.measure() | record
                    self.job.folder.metrics.write(self.name, self.step, record)
                    bar.set_postfix_str(f"NLL {record['weights/nll']:.2f}", refresh=False)
                self.seconds += time.perf_counter() - started
                if ends or self.step % self.settings.checkpoint_every == 0:
                    self.save(learner)
                bar.update()

    def save(self, learner: Learner) -> None:
        state = {
            "step": self.step,
            "seconds": self.seconds,
            "random": get_random_state(self.job.device),
            "learner": learner.state_dict(),
            "phase": self.own_state(),
        }
        self.checkpoints.save(self.step, state)

    def _restore(self, learner: Learner, last: int) -> None:
        self.job.folder.metrics.rewind(self.name, self.step)
        if self._resumed:
            if self.step < last:
                log.info("Resuming the %s phase after step %d", self.name, self.step)
            learner.load_state_dict(self._resumed["learner"])
            set_random_state(self._resumed["random"], self.job.device)
            self._resumed = None

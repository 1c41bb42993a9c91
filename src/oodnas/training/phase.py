"""The step loop that the search and retraining share: progress, metrics and checkpoints."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, nullcontext

from oodnas.errors import SettingsError
from oodnas.model.devices import get_random_state, set_random_state
from oodnas.progress import log, progress_bar
from oodnas.storage.checkpoints import Checkpoints, StateDict
from oodnas.storage.interrupts import deferring_signals
from oodnas.storage.metrics import Board, Record
from oodnas.training.blueprints import Blueprint
from oodnas.training.job import Job
from oodnas.training.trainer import Learner
from oodnas.training.workers import leading


class Phase:
    """A resumable loop of numbered steps. Subclasses add their own state, and work to do after each step."""

    name: str
    pauses = False  # whether the phase normally stops and resumes, as halving does between rounds

    def __init__(self, job: Job) -> None:
        self.job = job
        self.settings = job.settings
        self.checkpoints = Checkpoints(job.folder.checkpoints, self.name)
        self.step = 0
        self.seconds = 0.0
        self._resumed = self.checkpoints.latest()
        if self._resumed:
            self.step, self.seconds = self._resumed["step"], self._resumed["seconds"]
        self._saved_at = self.seconds

    @property
    def resumed(self) -> StateDict | None:
        """The subclass's own state, from the checkpoint that the phase starts at."""
        return self._resumed["phase"] if self._resumed else None

    def refuse_fewer_steps(self, key: str, steps: int, done: str) -> None:
        if self.step > steps:
            raise SettingsError(
                f"{key}: {self.job.folder.path} has already {done} for {self.step} steps, more than {steps}. Ask for "
                "at least that many, or start a new run with out=FOLDER."
            )

    def own_state(self) -> StateDict:
        return {}

    def after_step(self) -> Record:
        """Return the metrics that must be logged at this step, if any."""
        return {}

    def stops_early(self) -> bool:
        return False

    def run_steps(
        self, blueprint: Blueprint, learner: Learner, last: int, title: str, extra: Callable[[], Record] = dict
    ) -> None:
        """Advance `learner`, built from `blueprint`, to step `last`, first restoring it if the phase is resuming."""
        self._restore(learner, last)
        with (
            deferring_signals() as stop_requests,
            leading(blueprint, learner, self.job.data) as take_step,
            progress_bar(title, " steps", last, self.step) as bar,
            self._metrics_writer() as write,
        ):
            while self.step < last and not self.stops_early():
                started = time.perf_counter()
                take_step()
                self.step += 1
                record = self.after_step()
                self.seconds += time.perf_counter() - started
                ends, stopping = self.step == last or self.stops_early(), bool(stop_requests)
                saves = ends or stopping or self._checkpoint_is_due()
                logs = record or ends or self.step % self.settings.log_every == 0
                if saves or logs:  # a diverged run stops before it can replace a sound checkpoint
                    skipped = {f"{guard.level}/skipped": guard.check(self.step, ends) for guard in learner.guards}
                if logs:
                    record = extra() | learner.measure() | record | {key: n for key, n in skipped.items() if n}
                    write(self.step, record)
                    bar.set_postfix_str(f"NLL {record['weights/nll']:.2f}", refresh=False)
                if saves:
                    self.save(learner)
                bar.update()
                if stopping:
                    log.info("Saved after step %d. The same command goes on from there.", self.step)
                    break

    def _checkpoint_is_due(self) -> bool:
        minutes = (self.seconds - self._saved_at) / 60
        return self.step % self.settings.checkpoint_every == 0 or minutes >= self.settings.checkpoint_minutes

    def save(self, learner: Learner) -> None:
        state = {
            "step": self.step,
            "seconds": self.seconds,
            "random": get_random_state(self.job.device),
            "learner": learner.state_dict(),
            "phase": self.own_state(),
        }
        self.job.folder.metrics.flush()
        self.checkpoints.save(self.step, state)
        self._saved_at = self.seconds

    @contextmanager
    def _metrics_writer(self) -> Iterator[Callable[[int, Record], None]]:
        folder = self.job.folder
        board = Board(folder.tensorboard / self.name, self.step + 1) if self.settings.tensorboard else None

        def write(step: int, record: Record) -> None:
            folder.metrics.write(self.name, step, record)
            if board:
                board.write(step, record)

        with closing(board) if board else nullcontext():
            yield write

    def _restore(self, learner: Learner, last: int) -> None:
        self.job.folder.metrics.rewind(self.name, self.step)
        if self._resumed:
            if self.step < last and not self.pauses:
                log.info("Resuming the %s phase after step %d", self.name, self.step)
            learner.load_state_dict(self._resumed["learner"])
            set_random_state(self._resumed["random"], self.job.device)
            self._resumed = None

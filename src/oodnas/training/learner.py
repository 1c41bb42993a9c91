"""What a phase advances step by step: a `Trainer`, or a multi-level program around one."""

from typing import Protocol

from oodnas.model.seq2seq import Seq2Seq
from oodnas.runs.metrics import Record
from oodnas.storage.checkpoints import StateDict
from oodnas.training.guard import StepGuard


class Learner(Protocol):
    model: Seq2Seq
    guards: list[StepGuard]

    def step(self) -> None: ...

    def measure(self) -> Record:
        """Return the metrics of the last step. This must leave the run's course unchanged."""

    def state_dict(self) -> StateDict: ...

    def load_state_dict(self, state: StateDict) -> None: ...

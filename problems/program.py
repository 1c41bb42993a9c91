"""An Engine and its levels, as a phase sees them: something that steps, reports and can be saved."""

from __future__ import annotations

from oodnas.problems.architecture import TopLevel
from oodnas.problems.diagnostics import Diagnostics
from oodnas.problems.engine import LevelEngine
from oodnas.problems.handover import hand_over_logits, hand_over_weights
from oodnas.problems.perturbation import PerturbationProblem
from oodnas.problems.weight import WeightProblem
from oodnas.runs.metrics import Record
from oodnas.settings import KernelSettings
from oodnas.storage.checkpoints import StateDict


class Program:
    def __init__(self, engine: LevelEngine, kernel: KernelSettings) -> None:
        """`kernel` is that of the MMD which the diagnostics report."""
        self.engine = engine
        self.weights: WeightProblem = engine.weights
        self.perturbation: PerturbationProblem | None = getattr(engine, "perturbation", None)
        self.architecture: TopLevel = engine.architecture
        self.model = self.weights.module
        self.streams = [level.batches for level in engine.problems if level.batches]
        self.guards = [level.guard for level in engine.problems]
        self.diagnostics = Diagnostics(self.architecture, kernel)

    def take_over(self, earlier: Program) -> None:
        """Go on from the W, delta and A of a stage that had more candidates."""
        hand_over_weights(earlier.weights.trainer, self.weights.trainer)
        hand_over_logits(earlier.architecture.module, self.architecture.module)
        if self.perturbation and earlier.perturbation:
            self.perturbation.load_state_dict(earlier.perturbation.state_dict())

    def step(self) -> None:
        self.engine.advance()

    def measure(self) -> Record:
        return self.diagnostics.last_step()

    def state_dict(self) -> StateDict:
        return {"engine": self.engine.state_dict(), "streams": [stream.state_dict() for stream in self.streams]}

    def load_state_dict(self, state: StateDict) -> None:
        self.engine.load_state_dict(state["engine"])
        for stream, position in zip(self.streams, state["streams"], strict=True):
            stream.load_state_dict(position)

"""Betty's Engine, extended to run one round at a time, and `Program`, which a phase can step, measure and save."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch
from betty.configs import EngineConfig
from betty.engine import Engine

from oodnas.config.settings import KernelSettings
from oodnas.model.node import Node
from oodnas.model.seq2seq import Seq2Seq
from oodnas.problems.architecture import ArchitectureWeights, TopLevel
from oodnas.problems.diagnostics import Diagnostics
from oodnas.problems.level import Level
from oodnas.problems.perturbation import PerturbationProblem
from oodnas.problems.weight import WeightProblem
from oodnas.progress import log
from oodnas.storage.checkpoints import StateDict
from oodnas.storage.metrics import Record
from oodnas.training.trainer import Trainer

Edges = dict[Level, list[Level]]


class _QuietLogger:
    def info(self, message: str) -> None:
        log.debug(message)


class LevelEngine(Engine):
    """Runs `levels`, which are listed lowest first. Betty decides the order of their steps."""

    def __init__(
        self, levels: Sequence[Level], upper_to_lower: Edges, lower_to_upper: Edges, device: torch.device
    ) -> None:
        self._device = device
        for level in levels:
            level.program = levels
        super().__init__(list(levels), EngineConfig(), {"u2l": upper_to_lower, "l2u": lower_to_upper})

    @property
    def logger(self) -> _QuietLogger:
        return _QuietLogger()

    @logger.setter
    def logger(self, _: object) -> None:
        """Ignore the logger that Betty sets, because it prints to standard output."""

    def configure_systems(self) -> dict[str, Any]:
        systems: dict[str, Any] = super().configure_systems()
        self.device = self._device  # Betty takes a GPU whenever there is one
        return systems

    def advance(self) -> None:
        """Run one round: the lowest level takes its steps, then each level above takes one."""
        self.train_iters = self.problems[0].config.unroll_steps
        self.run()

    def state_dict(self) -> StateDict:
        """Call this only between rounds: in the middle of one, the state is incomplete."""
        return {
            "step": self.global_step,
            "levels": {level.name: level.state_dict() for level in self.problems},
        }

    def load_state_dict(self, state: StateDict) -> None:
        self.global_step = state["step"]
        for level in self.problems:
            level.load_state_dict(state["levels"][level.name])


class Program:
    def __init__(self, engine: LevelEngine, kernel: KernelSettings) -> None:
        """`kernel` is for the MMD that the diagnostics report."""
        self.engine = engine
        self.weights: WeightProblem = engine.weights
        self.perturbation: PerturbationProblem | None = getattr(engine, "perturbation", None)
        self.architecture: TopLevel = engine.architecture
        self.model = self.weights.module
        self.streams = [level.batches for level in engine.problems if level.batches]
        self.guards = [level.guard for level in engine.problems]
        self.diagnostics = Diagnostics(self.architecture, kernel)

    def take_over(self, earlier: Program) -> None:
        """Continue from the W, delta and A of the previous stage, which had more candidates."""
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


@torch.no_grad()
def hand_over_weights(old: Trainer[Seq2Seq], new: Trainer[Seq2Seq]) -> None:
    """Copy the weights that both supernets have, with their optimiser's state. Added layers start afresh."""
    modules = dict(old.model.named_modules())
    for place, module in new.model.named_modules():
        if (theirs := modules.get(place)) is None:
            continue
        if isinstance(module, Node):  # a node's only direct parameter, `gains`, has an entry per candidate
            if module.gains is not None and theirs.gains is not None:
                module.gains.copy_(theirs.gains[[list(theirs.operations).index(name) for name in module.operations]])
            continue
        for name, parameter in module.named_parameters(recurse=False):
            parameter.copy_(source := getattr(theirs, name))
            if source in old.optimizer.state:
                new.optimizer.state[parameter] = old.optimizer.state[source]


@torch.no_grad()
def hand_over_logits(old: ArchitectureWeights, new: ArchitectureWeights) -> None:
    for (decision, names), theirs, ours in zip(new.candidates.items(), old.logits, new.logits, strict=True):
        ours.copy_(theirs[[old.candidates[decision].index(name) for name in names]])

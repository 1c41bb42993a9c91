"""Betty's Engine, extended to run one round at a time and to save its state."""

from collections.abc import Sequence
from typing import Any

import torch
from betty.configs import EngineConfig
from betty.engine import Engine

from oodnas.problems.level import Level
from oodnas.progress import log
from oodnas.storage.checkpoints import StateDict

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

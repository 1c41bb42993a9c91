"""Betty's Engine, set to run levels that are stacked one on another."""

from collections.abc import Sequence
from typing import Any

import torch
from betty.configs import EngineConfig
from betty.engine import Engine

from oodnas.problems.level import Level
from oodnas.progress import log
from oodnas.storage.checkpoints import StateDict


def dependencies(levels: Sequence[Level]) -> dict[str, dict[Level, list[Level]]]:
    """Each level's result feeds every level above it, and the top level's variable enters every loss below.

    For weights W, perturbation delta and architecture A, Betty then finds three paths from A's loss back to A:
    through W, through delta, and through delta then W.
    """
    *lower, top = levels
    return {
        "l2u": {level: list(levels[index + 1 :]) for index, level in enumerate(lower)},
        "u2l": {top: lower},
    }


class _QuietLogger:
    def info(self, message: str) -> None:
        log.debug(message)


class LevelEngine(Engine):
    """`levels` go from the lowest to the top. Betty decides which steps when."""

    def __init__(self, levels: Sequence[Level], device: torch.device) -> None:
        self._device = device
        for level in levels:
            level.program = levels
        super().__init__(list(levels), EngineConfig(), dependencies(levels))

    @property
    def logger(self) -> _QuietLogger:
        return _QuietLogger()

    @logger.setter
    def logger(self, _: object) -> None:
        """Betty's own logger prints to standard output."""

    def configure_systems(self) -> dict[str, Any]:
        systems: dict[str, Any] = super().configure_systems()
        self.device = self._device  # Betty takes a GPU whenever there is one
        return systems

    def advance(self) -> None:
        """One round: the lowest level takes its steps, then each level above takes one."""
        self.train_iters = self.problems[0].config.unroll_steps
        self.run()

    def state_dict(self) -> StateDict:
        """Whole between rounds, when no level is waiting for another."""
        return {
            "step": self.global_step,
            "levels": {level.name: level.state_dict() for level in self.problems},
        }

    def load_state_dict(self, state: StateDict) -> None:
        self.global_step = state["step"]
        for level in self.problems:
            level.load_state_dict(state["levels"][level.name])

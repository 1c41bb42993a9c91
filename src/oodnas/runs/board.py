"""The metrics again, for TensorBoard."""

from pathlib import Path

from oodnas.runs.metrics import Record
from oodnas.settings.keys import flatten


class Board:
    def __init__(self, folder: Path, first_step: int) -> None:
        """Whatever an interrupted run wrote from `first_step` on is hidden."""
        from torch.utils.tensorboard.writer import SummaryWriter  # an optional dependency

        self._writer = SummaryWriter(str(folder), purge_step=first_step)

    def write(self, step: int, record: Record) -> None:
        for name, value in flatten(record).items():
            self._writer.add_scalar(name.replace("operations.", "operations/"), value, step)

    def close(self) -> None:
        self._writer.close()

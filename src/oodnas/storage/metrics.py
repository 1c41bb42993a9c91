"""A run's metrics: `metrics.jsonl`, with one record for each logged step, and TensorBoard's copy."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from oodnas.config.settings.keys import flatten
from oodnas.storage.files import flush_to_disk, to_json, write_text

FORMAT = 1

Record = dict[str, Any]


class MetricsLog:
    def __init__(self, path: Path) -> None:
        self.path = path

    def write(self, phase: str, step: int, values: Record) -> None:
        with self.path.open("a", encoding="utf-8") as file:
            file.write(to_json({"format": FORMAT, "phase": phase, "step": step, **values}) + "\n")

    def flush(self) -> None:
        """Call this before a checkpoint, so that a power cut cannot keep the checkpoint and lose its records."""
        flush_to_disk(self.path)

    def read(self) -> list[Record]:
        return list(self.records())

    def records(self) -> Iterator[Record]:
        """Yield every whole record. A killed run may have left half of its last one."""
        if self.path.exists():
            with self.path.open(encoding="utf-8") as lines:
                yield from (json.loads(line) for line in lines if line.startswith("{") and line.endswith("}\n"))

    def rewind(self, phase: str, step: int) -> None:
        """Forget the steps of `phase` after `step`, which a resumed run takes again."""
        kept = (record for record in self.read() if record["phase"] != phase or record["step"] <= step)
        write_text(self.path, "".join(to_json(record) + "\n" for record in kept))


class Board:
    def __init__(self, folder: Path, first_step: int) -> None:
        """Open a TensorBoard log, hiding whatever an interrupted run wrote from `first_step` on."""
        from torch.utils.tensorboard.writer import SummaryWriter  # an optional dependency

        self._writer = SummaryWriter(str(folder), purge_step=first_step)

    def write(self, step: int, record: Record) -> None:
        for name, value in flatten(record).items():
            self._writer.add_scalar(name.replace("operations.", "operations/"), value, step)

    def close(self) -> None:
        self._writer.close()

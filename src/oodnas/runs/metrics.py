"""`metrics.jsonl`: one record per logged step."""

import json
import math
from pathlib import Path
from typing import Any

from oodnas.runs.files import write_text

FORMAT = 1

Record = dict[str, Any]


class MetricsLog:
    def __init__(self, path: Path) -> None:
        self.path = path

    def write(self, phase: str, step: int, values: Record) -> None:
        # JSON has no NaN.
        values = {key: None if isinstance(v, float) and not math.isfinite(v) else v for key, v in values.items()}
        with self.path.open("a", encoding="utf-8") as file:
            file.write(json.dumps({"format": FORMAT, "phase": phase, "step": step, **values}) + "\n")

    def read(self) -> list[Record]:
        """Every whole record. A killed run may have left half of its last one."""
        text = self.path.read_text(encoding="utf-8") if self.path.exists() else ""
        return [json.loads(line) for line in text.split("\n")[:-1]]

    def rewind(self, phase: str, step: int) -> None:
        """Forget the steps of `phase` after `step`, which a resumed run takes again."""
        kept = (record for record in self.read() if record["phase"] != phase or record["step"] <= step)
        write_text(self.path, "".join(json.dumps(record) + "\n" for record in kept))

"""What a differentiable search found, and its file `search.json`."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from oodnas.errors import StorageError
from oodnas.model.architecture import SHIPPED, Architecture, find_architecture
from oodnas.model.budget import Budget
from oodnas.runs.folder import SEARCH_FORMAT, RunFolder
from oodnas.search.convergence import Convergence, assess_convergence
from oodnas.search.selection import OperationWeights, likeliest_within
from oodnas.settings import Settings


class StageResult(BaseModel):
    layers: int
    steps: int
    operations: OperationWeights  # at the end of the stage


class SearchResult(BaseModel):
    steps: int
    seconds: float
    device: str
    stages: list[StageResult]
    convergence: Convergence
    indirect_share: float | None = None  # of A's gradient, in the last stage; None where it is not known
    shift: dict[str, Any] | None  # the analysis of the perturbed text
    domains: dict[str, dict[str, Any]] = {}  # the same of each test set
    word_shift: dict[str, Any] | None = None  # and of training text with `perturbation.invented_words`
    warnings: list[str]
    data: str | None = None  # the preset that was searched on, if it is not the run's own

    @property
    def operation_weights(self) -> OperationWeights:
        return self.stages[-1].operations

    @classmethod
    def from_json(cls, content: dict[str, Any], folder: RunFolder) -> SearchResult:
        try:
            if "convergence" not in content:  # 0.1 did not store it, but its metrics tell
                last, end = content["stages"][-1], content["steps"] + 1
                found = assess_convergence(last["operations"], range(end - last["steps"], end), folder.metrics.read())
                content = content | {"convergence": found}
            if "indirect_share" not in content:  # formats 1 and 2 have only the logged steps to tell it by
                content = content | {"indirect_share": _logged_indirect_share(folder)}
            return cls.model_validate(content)
        except (LookupError, TypeError, ValidationError) as error:
            raise StorageError(f"The search's record in {folder.path} is damaged. Restore it from a copy.") from error

    @classmethod
    def read(cls, folder: RunFolder) -> SearchResult | None:
        content = folder.read_search()
        return cls.from_json(content, folder) if content else None

    def to_json(self) -> dict[str, Any]:
        unused = {key for key in ("data", "word_shift") if not getattr(self, key)}
        return {"format": SEARCH_FORMAT, **self.model_dump(exclude=unused)}


def _logged_indirect_share(folder: RunFolder) -> float | None:
    records = [record for record in folder.metrics.read() if record["phase"] == "search"]
    direct, indirect = (
        sum(record.get(f"architecture/{part}_gradient") or 0.0 for record in records) for part in ("direct", "indirect")
    )
    return indirect / (direct + indirect) if direct else None


def resolve_architecture(name: str, depth: int, key: str = "architecture") -> Architecture:
    """Like `find_architecture`, but a run that stopped after its search gives that search's first choice."""
    folder = RunFolder(Path(name).expanduser())
    if name in SHIPPED or folder.architecture.is_file() or not (search := SearchResult.read(folder)):
        return find_architecture(name, depth, key)
    architecture = next(likeliest_within(search.operation_weights, _budget_of(folder)))
    architecture.check(depth, f"{key}: {folder.search}")
    return architecture


def _budget_of(folder: RunFolder) -> Budget | None:
    stored = folder.read_config()
    if not stored or stored["space"]["budget"] is None:
        return None
    settings = Settings.parse({key: value for key, value in stored.items() if key in Settings.model_fields})
    return Budget(settings, stored["space"]["budget"])

"""A search's result in `search.json`: its weights, its convergence, its warnings, and the architecture it gives."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from oodnas.config.settings import ModelSettings
from oodnas.errors import StorageError
from oodnas.model.architecture import SHIPPED, SIDES, Architecture, OperationWeights, find_architecture
from oodnas.model.operations import IDENTITY
from oodnas.model.space import Budget
from oodnas.problems.diagnostics import ShiftAsText
from oodnas.search.selection import derive, likeliest_within, ranked
from oodnas.storage.metrics import Record
from oodnas.storage.migrations import upgrade_search
from oodnas.storage.run_folder import SEARCH_FORMAT, RunFolder

CLEAR_LEAD = 1.1  # the least ratio of the winner's weight to the runner-up's
_STABLE_SHARE = 0.25  # of the last stage's steps

_MOST_CALLS_SHOWN = 4
_EASIER = -0.005  # an NLL gap below this, in nats per token, means that the perturbed text is easier


@dataclass(frozen=True)
class Convergence:
    distance_from_uniform: float  # the decisions' mean: 0 at the start, and 1 when one candidate has all the weight
    stable_since: int  # the first logged step from which every decision has had its final winner
    close_calls: list[str]  # the decisions whose winner has no clear lead
    converged: bool

    def __str__(self) -> str:
        return (
            f"The search has {'converged' if self.converged else 'not converged'}: its weights are "
            f"{self.distance_from_uniform:.1%} of the way from uniform to one-hot, and its choice has stood since "
            f"step {self.stable_since:,}."
        )


def assess_convergence(table: OperationWeights, steps: range, records: Sequence[Record]) -> Convergence:
    """Judge a search by its final weights `table`, its last stage's `steps`, and the run's metrics `records`.

    A search has converged if every winner has a clear lead, and none has changed in the last quarter of the stage.
    """
    table = {decision: weights for decision, weights in table.items() if len(weights) > 1}
    since = steps[-1]
    for record in reversed([record for record in records if record["phase"] == "search" and record["step"] in steps]):
        if any(ranked(record["operations"][decision])[0] != ranked(weights)[0] for decision, weights in table.items()):
            break
        since = record["step"]
    close = [decision for decision, weights in table.items() if _lead(weights) < CLEAR_LEAD]
    distance = sum(map(_distance_from_uniform, table.values())) / len(table)
    return Convergence(distance, since, close, not close and steps[-1] - since >= _STABLE_SHARE * len(steps))


def _lead(weights: dict[str, float]) -> float:
    second, first = sorted(weights.values())[-2:]
    return first / second if second else float("inf")


def _distance_from_uniform(weights: dict[str, float]) -> float:
    """Return the total variation distance, as a fraction of the largest possible."""
    uniform = 1 / len(weights)
    return sum(abs(weight - uniform) for weight in weights.values()) / 2 / (1 - uniform)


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
    domains: dict[str, dict[str, Any]] = {}  # the NLL gap and MMD of each test set
    word_shift: dict[str, Any] | None = None  # the same, for level II's changed words without delta
    shift_as_text: ShiftAsText | None = None
    warnings: list[str]
    data: str | None = None  # the preset that was searched on, if it is not the run's own

    @property
    def operation_weights(self) -> OperationWeights:
        return self.stages[-1].operations

    @classmethod
    def from_json(cls, content: dict[str, Any], folder: RunFolder) -> SearchResult:
        try:
            return cls.model_validate(upgrade_search(content, folder.metrics.read, assess_convergence))
        except (LookupError, TypeError, ValidationError) as error:
            raise StorageError(f"The search's record in {folder.path} is damaged. Restore it from a copy.") from error

    @classmethod
    def read(cls, folder: RunFolder) -> SearchResult | None:
        content = folder.read_search()
        return cls.from_json(content, folder) if content else None

    def to_json(self) -> dict[str, Any]:
        unused = {key for key in ("data", "word_shift", "shift_as_text") if not getattr(self, key)}
        return {"format": SEARCH_FORMAT, **self.model_dump(exclude=unused)}


def resolve_architecture(name: str, depth: int, key: str = "architecture") -> Architecture:
    """Like `find_architecture`, but a run that stopped after its search gives that search's first choice."""
    folder = RunFolder(Path(name).expanduser())
    if name in SHIPPED or folder.architecture.is_file() or not (search := SearchResult.read(folder)):
        return find_architecture(name, depth, key)
    architecture = next(likeliest_within(search.operation_weights, _budget_of(folder)))
    architecture.check(depth, f"{key}: {folder.search}")
    return architecture


def describe_analysis(shift: dict[str, Any]) -> str:
    text = (
        f"Perturbed text: NLL gap {shift['nll_gap']:+.3f}, MMD squared {shift['mmd']:.3f}, size {shift['size']:.2g} "
        f"of the embeddings, {shift['common_share']:.0%} one common offset"
    )
    if "angles" in shift:
        text += f", local angle {shift['angles']['mean']:.1f} degrees (noise: {shift['noise_angles']['mean']:.1f})"
    return text


def search_warnings(
    table: OperationWeights,
    convergence: Convergence,
    shift: dict[str, Any] | None,
    stages: int = 1,
    halving_follows: bool = False,
) -> list[str]:
    warnings, architecture = [], derive(table)
    if bare := [side for side in SIDES if set(getattr(architecture, side)) == {IDENTITY}]:
        warnings.append(
            f"Identity has taken over the {' and the '.join(bare)}, leaving only attention there. Searches drift "
            "that way while the other operations are untrained: try search.warmup_steps."
        )
    if not (convergence.converged or halving_follows):  # halving settles close calls itself
        calls = [
            f"{decision} ({', '.join(f'{name} {table[decision][name]:.3f}' for name in ranked(table[decision])[:2])})"
            for decision in convergence.close_calls[:_MOST_CALLS_SHOWN]
        ]
        more = len(convergence.close_calls) - len(calls)
        doubt = f"The winner barely leads in {', '.join(calls)}" if calls else "The choice changed late in the search"
        cure = "Raise search.steps to go on with it" if stages == 1 else "Start a new run with more search.steps"
        warnings.append(
            f"{doubt}{f' and {more} more' if more else ''}, so another seed may well choose otherwise. {cure}, and "
            "compare with method=random."
        )
    if shift and shift["nll_gap"] < _EASIER:
        warnings.append(
            "The perturbed text is easier than the clean text, as it often is in a short search. Real out-of-domain "
            "text is harder, so this search may say little about it. Trust the test scores."
        )
    return warnings


def _budget_of(folder: RunFolder) -> Budget | None:
    stored = folder.read_config()
    if not stored or stored["space"]["budget"] is None:
        return None
    space, sizes = stored["space"], ModelSettings.parse(stored["model"])
    return Budget(space["budget"], space["budget_on"], sizes, stored["data"]["vocab_size"])

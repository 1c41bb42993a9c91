"""Whether a search has converged: how far its weights are from uniform, and how long its choice has stood."""

from collections.abc import Sequence
from dataclasses import dataclass

from oodnas.runs.metrics import Record
from oodnas.search.selection import OperationWeights, ranked

CLEAR_LEAD = 1.1  # the winner's weight over the runner-up's
_STABLE_SHARE = 0.25  # of the last stage's steps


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
    """`table` holds the final weights, `steps` are the last stage's, and `records` are the run's metrics.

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

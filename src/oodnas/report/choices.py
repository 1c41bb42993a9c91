"""What halving showed, in words."""

from oodnas.model.architecture import SHIPPED
from oodnas.search.standings import Standings, ranking

_NEAR_TIE = {"chrf": 0.5, "loss": 0.02, "reliance": 0.02}  # two seeds of one architecture differ by about as much


def describe_halving(record: Standings) -> str:
    """Say who won the last round, and how sure that choice is."""
    (least, winner), *others = ranking(record.rounds[-1])
    trials = f"In trials of {winner.steps:,} steps"
    if winner.control:
        outcome = f"{trials}, no proposal beat {winner.candidate.name}, so that was chosen."
    elif any(one.candidate == SHIPPED["transformer"] for _, one in others):
        outcome = f"{trials}, the chosen architecture beat the plain Transformer."
    else:
        outcome = f"{trials}, the plain Transformer diverged."
    if others and others[0][0] - least < _NEAR_TIE[record.judged_by]:
        return f"{outcome} It was a near tie with the runner-up, and another seed may choose otherwise."
    return f"{outcome} That rests on one seed."

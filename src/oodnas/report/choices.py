"""How sure a selector's choice is."""

from typing import Any

from oodnas.model.architecture import SHIPPED, Architecture
from oodnas.search.standings import Standings, ranking

NEAR_TIE = 0.5  # chrF++; two seeds of one architecture differ by about as much
_NEAR_TIE_IN_NATS = 0.02
_TIE = "That is a near tie, and another seed may choose otherwise."


def describe_choice(trials: list[dict[str, Any]], chosen: Architecture) -> str | None:
    """`trials` are as shortlist.json holds them. Only those of the last round competed for the final choice."""
    longest = max((trial["training"]["planned_steps"] for trial in trials), default=0)
    scores = {
        Architecture.from_json(trial["architecture"], "the shortlist"): trial["stand_in_chrf"]
        for trial in trials
        if trial["training"]["planned_steps"] == longest
    }
    if chosen not in scores or len(scores) < 2:
        return None
    lead = scores.pop(chosen) - max(scores.values())
    verdict = _TIE if abs(lead) < NEAR_TIE else ""
    return f"The architecture was chosen on one seed, {lead:+.1f} chrF++ from the next best. {verdict}".strip()


def name_of(architecture: Architecture) -> str:
    return next((name for name, shipped in SHIPPED.items() if shipped == architecture), str(architecture))


def describe_halving(record: Standings) -> str:
    """Say how the best proposal stood against each control in the last round, and how sure the choice is."""
    final, sentences = ranking(record.rounds[-1]), []
    best = next((loss for loss, one in final if not one.control), None)
    if best is not None and (
        leads := [f"{loss - best:+.3f} nats over {name_of(one.candidate)}" for loss, one in final if one.control]
    ):
        lead_in = f"The best proposal's lead in {record.criterion}, after {final[0][1].steps:,} steps,"
        sentences.append(f"{lead_in} was {' and '.join(leads)}.")
    if len(final) > 1:
        lead = final[1][0] - final[0][0]
        sentences.append(f"The architecture was chosen on one seed, {lead:.3f} nats ahead of the next best.")
        sentences += [_TIE] if lead < _NEAR_TIE_IN_NATS else []
    return " ".join(sentences)

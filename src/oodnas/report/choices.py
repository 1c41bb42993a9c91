"""How sure a selector's choice is."""

from typing import Any

from oodnas.model.architecture import Architecture

NEAR_TIE = 0.5  # chrF++; two seeds of one architecture differ by about as much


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
    verdict = "That is a near tie, and another seed may choose otherwise." if abs(lead) < NEAR_TIE else ""
    return f"The architecture was chosen on one seed, {lead:+.1f} chrF++ from the next best. {verdict}".strip()

"""Whether a model is fit to use, in plain words."""

from collections.abc import Iterator
from typing import Any

_RATES = {  # by key of a test's scores: the percentage that is too much, and what it means
    "lost_placeholders": (1, "loses {:.0f}% of the placeholders"),
    "lost_numbers": (5, "loses {:.0f}% of the numbers"),
    "looping": (2, "loops in {:.0f}% of its translations"),
}
_SHORT = 0.8  # of the references' length


def _faults(scores: dict[str, Any]) -> Iterator[str]:
    if scores["chrf"] < scores["copy_chrf"]:
        yield f"scores below copying the source ({scores['chrf']:.1f} chrF++ against {scores['copy_chrf']:.1f})"
    for key, (limit, wording) in _RATES.items():
        if (scores.get(key) or 0) >= limit:
            yield wording.format(scores[key])
    if scores.get("length_ratio", 1) < _SHORT:
        yield f"writes only {scores['length_ratio']:.0%} of the references' length"


def usability_warnings(results: dict[str, Any], subject: str = "the model") -> list[str]:
    """`results` is the content of results.json, or has just its `tests`."""
    faults = {name: list(_faults(scores)) for name, scores in results["tests"].items()}
    warnings = [f"On {name}, {subject} {'; it '.join(found)}." for name, found in faults.items() if found]
    if results.get("training", {}).get("still_improving"):
        warnings.append(f"When its training ended, {subject} was still improving. Raise train.steps to go on with it.")
    return warnings

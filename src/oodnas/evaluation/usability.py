"""Whether a model is fit to use, in plain words."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

_RATES = {  # by key of a test's scores: the percentage that is too much, and what it means
    "lost_placeholders": (1, "loses placeholders"),
    "lost_numbers": (5, "loses numbers"),
    "looping": (2, "loops"),
}
_SHORT = 0.8  # of the references' length
STILL_IMPROVING = "was still improving when its training ended"
GO_ON = "Raise train.steps to go on."


def _faults(scores: dict[str, Any]) -> Iterator[tuple[str, str]]:
    if scores["chrf"] < scores["copy_chrf"]:
        yield "scores below copying the source", f"{scores['chrf']:.1f} chrF++ against {scores['copy_chrf']:.1f}"
    for key, (limit, fault) in _RATES.items():
        if (scores.get(key) or 0) >= limit:
            yield fault, f"{scores[key]:.0f}%"
    if scores.get("length_ratio", 1) < _SHORT:
        yield "writes too little", f"{scores['length_ratio']:.0%} of the references' length"


def find_faults(results: dict[str, Any]) -> dict[str, dict[str, str]]:
    """Return each fault's figure on each test that shows it. `results` may have just the `tests` of results.json."""
    found: dict[str, dict[str, str]] = defaultdict(dict)
    for name, scores in results["tests"].items():
        for fault, figure in _faults(scores):
            found[fault][name] = figure
    return found | ({STILL_IMPROVING: {}} if results.get("training", {}).get("still_improving") else {})


def usability_warnings(results: dict[str, Any]) -> list[str]:
    """Return one sentence for each kind of fault."""
    return [
        f"The model {fault} on {', '.join(f'{name} ({figure})' for name, figure in tests.items())}."
        if tests
        else f"The model {fault}. {GO_ON}"
        for fault, tests in find_faults(results).items()
    ]

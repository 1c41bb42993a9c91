"""How well each signal ranks the draws: against the domain that choices may use, and against the final tests."""

import math
from collections.abc import Callable, Iterator
from statistics import mean

from scipy.stats import spearmanr
from tabulate import tabulate

from benchmarks.table import Row
from benchmarks.table.texts import CRITERIA, TEXTS
from oodnas.model.architecture import DEFAULTS, OUTPUT_HEAD, SIDES, Architecture

Merit = Callable[[Row], float]

_NAMES = {"nll": "NLL", "reliance": "reliance"}


def signal_tables(draws: list[Row], truths: dict[str, list[float]], searches: list[Row]) -> list[str]:
    """Each signal is set against the first and the last of `truths`, and a search's weights against them all."""
    heads = [row["architecture"].get(OUTPUT_HEAD) for row in draws]

    def within_heads(values: list[float]) -> list[float]:
        pairs = list(zip(heads, values, strict=True))
        return [value - mean(other for theirs, other in pairs if theirs == head) for head, value in pairs]

    def correlation(merit: Merit | None, truth: str) -> str:
        if merit is None:
            return ""
        both = [merit(row) for row in draws], truths[truth]
        return f"{spearmanr(*both).statistic:.2f} ({spearmanr(*map(within_heads, both)).statistic:.2f})"

    first, *_, last = truths
    tables = [
        (
            [[label, *(correlation(merit, truth) for merit in merits)] for label, merits in _signals(draws)],
            [f"Spearman with: {truth}", *TEXTS.values()],
        )
        for truth in (first, last)
    ]
    weights = [[label, *(correlation(merit, truth) for truth in truths)] for label, merit in _weights(searches)]
    tables.append((weights, ["Spearman of the weights of", *truths]))
    note = "In brackets is the correlation once the mean of each output head is taken off both sides."
    return [note, *(tabulate(*table, "github", disable_numparse=True) for table in tables if table[0])]


def choices_of(architecture: Architecture, decisions: list[str]) -> dict[str, str]:
    """Spell `architecture` as one candidate for each of a wide space's decisions."""
    choices = {key: getattr(architecture, key) for key in DEFAULTS}
    for side in SIDES:
        names = getattr(architecture, side)
        nodes = [decision for decision in decisions if decision.startswith(side)]
        choices |= {decision: names[index % len(names)] for index, decision in enumerate(nodes)}
    return choices


def _signals(draws: list[Row]) -> Iterator[tuple[str, list[Merit | None]]]:
    for criterion in CRITERIA:
        for step, texts in draws[0]["curves"].items():
            merits = [_own(step, text, criterion) if text in texts else None for text in TEXTS]
            yield f"its own {_NAMES[criterion]} after {step} steps", merits


def _weights(searches: list[Row]) -> Iterator[tuple[str, Merit]]:
    for search in searches:
        if OUTPUT_HEAD in search["weights"]:  # a search of the paper's space says nothing of these draws
            yield f"`{search['name']}`, seed {search['seed']}", _log_weight(search["weights"])


def _own(step: str, text: str, criterion: str) -> Merit:
    return lambda row: CRITERIA[criterion] * row["curves"][step][text][criterion]


def _log_weight(table: dict[str, dict[str, float]]) -> Merit:
    """A candidate that was pruned counts as the lightest that is left."""

    def merit(row: Row) -> float:
        choices = choices_of(Architecture.from_json(row["architecture"], row["name"]), list(table))
        return sum(math.log(own.get(choices[key], min(own.values())) + 1e-6) for key, own in table.items())

    return merit

"""How well each signal ranks the draws: against the domain that choices may use, and against the final tests."""

import math
from collections.abc import Callable, Iterator
from typing import Any

from scipy.stats import spearmanr
from tabulate import tabulate

from benchmarks.table import Row
from benchmarks.table.supernets import choices_of
from benchmarks.table.texts import CRITERIA, TEXTS, Figures
from oodnas.model.architecture import OUTPUT_HEAD, POSITIONS, Architecture

Merit = Callable[[Row], float]

_NAMES = {"nll": "NLL", "reliance": "reliance"}
_LEFT_OUT = {OUTPUT_HEAD: "the head's", POSITIONS: "the position scheme's"}
_LEAST_WEIGHT = 1e-6  # that the records keep


def signal_tables(draws: list[Row], truths: dict[str, list[float]], searches: list[Row]) -> list[str]:
    """Each signal is set against the first and the last of `truths`, and a search's weights against them all."""

    def correlation(merit: Merit | None, truth: str) -> str:
        return f"{spearmanr([merit(row) for row in draws], truths[truth]).statistic:.2f}" if merit else ""

    first, *_, last = truths
    tables = [
        (
            [[label, *(correlation(merit, truth) for merit in merits)] for label, merits in _signals(draws, searches)],
            [f"Spearman with: {truth}", *TEXTS.values()],
        )
        for truth in (first, last)
    ]
    weights = [[label, *(correlation(merit, truth) for truth in truths)] for label, merit in _weights(searches)]
    tables.append((weights, ["Spearman of the weights of", *truths]))
    return [tabulate(*table, "github", disable_numparse=True) for table in tables if table[0]]


def _signals(draws: list[Row], searches: list[Row]) -> Iterator[tuple[str, list[Merit | None]]]:
    for criterion in CRITERIA:
        for step, texts in draws[0]["curves"].items():
            merits = [_own(step, text, criterion) if text in texts else None for text in TEXTS]
            yield f"its own {_NAMES[criterion]} after {step} steps", merits
        for search in searches:
            label = f"{_NAMES[criterion]} in {_label(search)}"
            if "paths" in search:
                yield f"its path's {label}", [_of_path(search["paths"][text], criterion) for text in TEXTS]
            if "masking" in search:
                yield f"masking, by {label}", [_missed(search["masking"][text], criterion) for text in TEXTS]


def _weights(searches: list[Row]) -> Iterator[tuple[str, Merit]]:
    def log(weight: float) -> float:
        return math.log(weight + _LEAST_WEIGHT)

    for search in searches:
        if OUTPUT_HEAD in (weights := search["weights"]):  # a search of the paper's space says nothing of these draws
            yield _label(search), _summed(weights, log)
            for decision, whose in _LEFT_OUT.items():
                if decision in weights:
                    rest = {key: own for key, own in weights.items() if key != decision}
                    yield f"that, without {whose}", _summed(rest, log)


def _label(search: Row) -> str:
    return f"`{search['name']}`, seed {search['seed']}"


def _own(step: str, text: str, criterion: str) -> Merit:
    return lambda row: CRITERIA[criterion] * row["curves"][step][text][criterion]


def _of_path(paths: dict[str, Figures], criterion: str) -> Merit:
    return lambda row: CRITERIA[criterion] * paths[row["name"]][criterion]


def _missed(masked: dict[str, dict[str, Figures]], criterion: str) -> Merit:
    """A candidate is as good as the mixture is bad without it."""
    return _summed(masked, lambda figures: -CRITERIA[criterion] * figures[criterion])


def _summed(table: dict[str, dict[str, Any]], value: Callable[[Any], float]) -> Merit:
    def merit(row: Row) -> float:
        choices = choices_of(Architecture.from_json(row["architecture"], row["name"]), list(table))
        return sum(value(table[decision][choices[decision]]) for decision in table)

    return merit

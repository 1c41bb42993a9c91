"""How well each signal ranks the draws, against the domain that choices may use."""

import math
from collections.abc import Callable
from typing import Any

from scipy.stats import spearmanr
from tabulate import tabulate

from benchmarks.table import Row
from benchmarks.table.supernets import choices_of
from benchmarks.table.texts import CRITERIA, TEXTS, Figures
from oodnas.model.architecture import Architecture

Merit = Callable[[Row], float]

_NAMES = {"nll": "NLL", "reliance": "reliance"}
_LEAST_WEIGHT = 1e-6  # that the records keep


def signal_tables(draws: list[Row], truth: list[float], searches: list[Row]) -> list[str]:
    def correlation(merit: Merit) -> str:
        return f"{spearmanr([merit(row) for row in draws], truth).statistic:.2f}"

    lines, weights = [], []
    for criterion in CRITERIA:
        for step, texts in draws[0]["curves"].items():
            cells = (correlation(_own(step, text, criterion)) if text in texts else "" for text in TEXTS)
            lines.append([f"its own {_NAMES[criterion]} after {step} steps", *cells])
        for search in searches:
            label = f"{_NAMES[criterion]} in {_label(search)}"
            if "paths" in search:
                cells = (correlation(_of_path(search["paths"][text], criterion)) for text in TEXTS)
                lines.append([f"its path's {label}", *cells])
            if "masking" in search:
                cells = (correlation(_missed(search["masking"][text], criterion)) for text in TEXTS)
                lines.append([f"masking, by {label}", *cells])
    for search in searches:
        if "output_head" in search["weights"]:  # a search of the paper's space says nothing of these draws
            merit = _summed(search["weights"], lambda weight: math.log(weight + _LEAST_WEIGHT))
            weights.append([_label(search), correlation(merit)])
    tables = [(lines, ["Spearman", *TEXTS.values()]), (weights, ["The operation weights of", "Spearman"])]
    return [tabulate(*table, "github", disable_numparse=True) for table in tables if table[0]]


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

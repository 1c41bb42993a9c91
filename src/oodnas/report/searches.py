"""The tables on how architectures were chosen: convergence, the shift, agreement of seeds, and halving."""

from collections import Counter
from itertools import combinations
from statistics import StatisticsError, correlation, mean
from typing import Any

from oodnas.model.architecture import is_node
from oodnas.problems.logits import OperationWeights
from oodnas.report.study import System
from oodnas.report.tables import Table
from oodnas.search.halving import describe_criterion, describe_halving
from oodnas.search.selection import ranked
from oodnas.search.trials import Standings, ranking


def decision_label(decision: str) -> str:
    """Spell a decision for a reader, counting from 1: `encoder.2.0` is "encoder, layer 3, node 1"."""
    if not is_node(decision):
        return decision.replace("_", " ")
    side, *layer, node = decision.split(".")
    return ", ".join([side, *(f"layer {int(index) + 1}" for index in layer), f"node {int(node) + 1}"])


def search_tables(systems: list[System]) -> list[Table]:
    tables = (_convergence_table(systems), _shift_table(systems), _agreement_table(systems))
    return [table for table in tables if table.rows]


def _convergence_table(systems: list[System]) -> Table:
    rows = [
        [
            system.label_of(run),
            f"{run.search.steps:,}",
            f"{run.search.convergence.stable_since:,}",
            "yes" if run.search.convergence.converged else "no",
        ]
        for system in systems
        for run in system.runs
        if run.search
    ]
    note = "A search has converged if every winner leads by a tenth, and none changed in its last stage's last quarter."
    return Table("Convergence", ["Run", "Steps", "Same choice since step", "Converged"], rows, note)


def _shift_table(systems: list[System]) -> Table:
    def cells(shift: dict[str, Any]) -> list[str]:
        forms = {"nll_gap": "+.3f", "mmd": ".3f", "size": ".3f", "common_share": ".0%"}
        return ["-" if shift.get(key) is None else format(shift[key], form) for key, form in forms.items()]

    rows = [
        [system.label_of(run), *cells(run.search.shift)]
        for system in systems
        for run in system.runs
        if run.search and run.search.shift
    ]
    note = "A gap below zero means that the perturbed text is easier than the clean text. Size is relative to E(x)."
    return Table("The shift", ["Run", "NLL gap", "MMD squared", "Size", "Common offset"], rows, note)


def _agreement_table(systems: list[System]) -> Table:
    rows = []
    for system in systems:
        tables = [run.search.operation_weights for run in system.runs if run.search]
        for decision in tables[0] if len(tables) > 1 else ():
            winners = Counter(ranked(table[decision])[0] for table in tables)
            chosen = ", ".join(f"{name} ({count} of {len(tables)})" for name, count in winners.most_common())
            rows.append([system.label, decision_label(decision), _mean_correlation(tables, decision), chosen])
    note = (
        "The correlation is Pearson's, of the final weights, averaged over pairs of seeds. Near 0, seeds agree by luck."
    )
    return Table("Agreement across seeds", ["System", "Decision", "Correlation", "Heaviest"], rows, note)


def _mean_correlation(tables: list[OperationWeights], decision: str) -> str:
    """A candidate that one seed has pruned counts as having no weight there."""
    names = list({name: None for table in tables for name in table[decision]})
    weights = [[table[decision].get(name, 0.0) for name in names] for table in tables]
    try:
        return f"{mean(correlation(first, second) for first, second in combinations(weights, 2)):+.2f}"
    except StatisticsError:  # one candidate, or equal weights
        return "-"


def halving_tables(systems: list[System]) -> list[Table]:
    return [_table(system.label_of(run), run.standings) for system in systems for run in system.runs if run.standings]


def _table(label: str, record: Standings) -> Table:
    by_candidate = [{one.candidate: one for one in standings} for standings in record.rounds]
    ranked = [one for standings in reversed(record.rounds) for one in ranking(standings)]
    order = {one.candidate: one for one in (*ranked, *record.rounds[0])}
    rows = [
        [
            f"{candidate.name} (control)" if one.control else candidate.name,
            f"{one.parameters:,}",
            *(str(standings.get(candidate, "")) for standings in by_candidate),
        ]
        for candidate, one in order.items()
    ]
    headers = ["Candidate", "Parameters", *(f"Step {standings[0].steps:,}" for standings in record.rounds)]
    return Table(f"Halving, {label}", headers, rows, f"{describe_criterion(record)} {describe_halving(record)}")

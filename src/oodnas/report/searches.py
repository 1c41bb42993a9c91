"""The tables on how architectures were chosen: convergence, the shift, agreement of seeds, and halving."""

from collections import Counter
from itertools import combinations
from statistics import StatisticsError, correlation, mean

from oodnas.model.architecture import OperationWeights, is_node
from oodnas.report.study import Run, System
from oodnas.report.tables import Table
from oodnas.search.halving import describe_criterion, describe_halving
from oodnas.search.result import SearchResult
from oodnas.search.selection import ranked
from oodnas.search.trials import Standings, ranking

_SHIFT = {"nll_gap": "+.3f", "mmd": ".3f", "size": ".3f", "common_share": ".0%"}  # the format of each figure


def decision_label(decision: str) -> str:
    """Spell a decision for a reader, counting from 1: `encoder.2.0` is "encoder, layer 3, node 1"."""
    if not is_node(decision):
        return decision.replace("_", " ")
    side, *layer, node = decision.split(".")
    return ", ".join([side, *(f"layer {int(index) + 1}" for index in layer), f"node {int(node) + 1}"])


def choosing_tables(systems: list[System]) -> list[Table]:
    runs = [(system.label_of(run), run) for system in systems for run in system.runs]
    halvings = [_halving_table(label, run.standings) for label, run in runs if run.standings]
    return [_search_table(systems), *_level_two_tables(runs), _agreement_table(systems), *halvings]


def _level_two_tables(runs: list[tuple[str, Run]]) -> list[Table]:
    """Show the first search's perturbation as text."""
    for label, run in runs:
        if text := run.search and run.search.shift_as_text:
            note = "After shows the words that were replaced, and the token nearest to each perturbed embedding."
            sentences = list(map(list, text.sentences))
            words = [[word, f"{angle:.0f}"] for word, angle in text.words.items()]
            return [
                Table(f"Level II's text, {label}", ["Before", "After"], sentences, note, prose=True),
                Table("The words that it moved most", ["Word", "Degrees turned"], words),
            ]
    return []


def _search_table(systems: list[System]) -> Table:
    def cells(search: SearchResult) -> list[str]:
        shift, convergence = search.shift or {}, search.convergence
        figures = ("-" if shift.get(key) is None else format(shift[key], form) for key, form in _SHIFT.items())
        converged = "yes" if convergence.converged else "no"
        return [f"{search.steps:,}", f"{convergence.stable_since:,}", converged, *figures]

    rows = [[system.label_of(run), *cells(run.search)] for system in systems for run in system.runs if run.search]
    headers = ["Run", "Steps", "Same choice since", "Converged", "NLL gap", "MMD squared", "Size", "Common offset"]
    note = (
        "A search has converged if every winner leads by a tenth, and none changed in its last stage's last quarter. "
        "A gap below zero means that the perturbed text is easier than the clean text. Size is relative to E(x)."
    )
    return Table("Convergence and the shift", headers, rows, note)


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


def _halving_table(label: str, record: Standings) -> Table:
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

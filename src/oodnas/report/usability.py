"""The parts of a report that say whether a model can be used: its faults, its worst translations and its data."""

import heapq

from sacrebleu.metrics.chrf import CHRF

from oodnas.evaluation.usability import usability_warnings
from oodnas.report.choices import describe_choice, describe_halving
from oodnas.report.comparison import Comparison
from oodnas.report.tables import Table

_WORST_SHOWN = 3  # of each test
_MOST_JUDGED = 500  # evenly spaced lines of each test
_FEWEST_CHARACTERS = 20  # of a reference; a shorter one scores 0 too easily


def warnings(comparison: Comparison) -> list[str]:
    """Each system is judged by the seed that earns the most warnings."""
    found = []
    for system in comparison.systems:
        run = max(system.runs, key=lambda run: len(usability_warnings(run.results)))
        found += usability_warnings(run.results, f"{system.label_of(run)}," if system.runs[1:] else system.label)
        if (
            choice := describe_halving(run.standings)
            if run.standings
            else describe_choice(run.trials, run.architecture)
        ):
            found.append(f"{system.label_of(run)}: {choice}")
    return found


def worst_tables(comparison: Comparison) -> list[Table]:
    """Show those of the system with the best validation score, which is the one that a user would ship."""
    system = max(comparison.systems, key=lambda system: system.runs[0].results["validation"]["chrf"])
    metric, tables = CHRF(word_order=2), []
    for test in (test for test in comparison.tests if test.runs(system)):
        pairs, translations = test.runs(system)[0].folder.read_test(test.name)
        rows = range(0, len(pairs), -(-len(pairs) // _MOST_JUDGED))
        judged = [row for row in rows if len(pairs[row][1]) >= _FEWEST_CHARACTERS] or rows
        scored = ((metric.sentence_score(translations[row], [pairs[row][1]]).score, row) for row in judged)
        for chrf, row in heapq.nsmallest(_WORST_SHOWN, scored):
            cells = [["source", pairs[row][0]], ["reference", pairs[row][1]], [system.label, translations[row]]]
            tables.append(
                Table(f"{test.label}, line {row + 1}: {chrf:.1f} chrF++", ["From", "Text"], cells, prose=True)
            )
    return tables


def data_table(comparison: Comparison) -> Table:
    rows = []
    for system in comparison.systems:
        run = system.runs[0]
        data, tests = run.results["data"], run.results["tests"]
        dropped = (f"{rule.replace('_', ' ')} {count:,}" for rule, count in data["dropped"].items() if count)
        sizes = (f"{name} {test['pairs']:,}" for name, test in tests.items())
        handling = ", ".join(next(iter(tests.values())).get("text", ())) or "none"
        summary = (
            f"Trained on {data['kept']:,} of {data['read']:,} pairs. Dropped: {', '.join(dropped) or 'none'}. "
            f"Tests: {', '.join(sizes)}. Text handling: {handling}."
        )
        rows.append([system.label, summary])
    return Table("Data", ["System", "Summary"], rows, prose=True)

"""The parts of a report that say whether a model can be used: its faults, its worst translations and its data."""

import heapq
from collections import defaultdict

from sacrebleu.metrics.chrf import CHRF

from oodnas.report.comparison import Comparison
from oodnas.report.tables import Table, choice_fingerprint
from oodnas.translation.scores import GO_ON, find_faults, usability_warnings

_WORST_SHOWN = 3  # of each test
_MOST_JUDGED = 500  # evenly spaced lines of each test
_FEWEST_CHARACTERS = 20  # of a reference; a shorter one scores 0 too easily


def warnings(comparison: Comparison) -> list[str]:
    """Return one sentence for each kind of fault, with every system that has it in some seed."""
    runs = [run for system in comparison.systems for run in system.runs]
    if len(runs) == 1:
        return usability_warnings(runs[0].results)
    places: dict[str, dict[str, dict[str, str]]] = defaultdict(lambda: defaultdict(dict))  # by fault, then by system
    for system in comparison.systems:
        for run in system.runs:
            for fault, tests in find_faults(run.results).items():
                places[fault][system.label] |= tests
    sentences = []
    for fault, systems in places.items():
        tests = {name: "" for own in systems.values() for name in own}
        who = (
            "Every system" if len(systems) == len(comparison.systems) > 1 else f"A model of {', and of '.join(systems)}"
        )
        sentences.append(
            f"{who} {fault} on {(' or ' if len(systems) > 1 else ', ').join(tests)}."
            if tests
            else f"{who} {fault}. {GO_ON}"
        )
    return sentences


def worst_tables(comparison: Comparison) -> list[Table]:
    """Show the worst translations of the system that is best on the baseline's validation set."""
    texts = [choice_fingerprint(system.runs[0].config, "validation") for system in comparison.systems]
    rivals = [system for system, text in zip(comparison.systems, texts, strict=True) if text == texts[0]]
    system = max(rivals, key=lambda system: system.runs[0].results["validation"]["chrf"])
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

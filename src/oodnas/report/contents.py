"""A report's tables, as plain text cells that every format then escapes in its own way."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import product
from statistics import mean, stdev
from typing import Any

from oodnas.report.comparison import LEVEL, Comparison
from oodnas.report.searches import halving_tables, search_tables
from oodnas.report.side_by_side import side_by_side
from oodnas.report.study import Run, Study, System
from oodnas.report.tables import SetLabels, Table, choice_fingerprint, too_few_note

BySystem = dict[str, list[dict[str, Any]]]  # each seed's scores on one set

# By key in results.json: the name, and the decimals to show.
METRICS = {
    "chrf": ("chrF++", 1),
    "bleu": ("BLEU", 1),
    "moses_bleu": ("BLEU on Moses tokens, as in the paper", 1),
    "bits_per_character": ("Bits per character (lower is better)", 3),
    "looping": ("Translations that loop, %", 1),
    "lost_numbers": ("Numbers lost, %", 1),
    "lost_placeholders": ("Placeholders lost, %", 1),
}
FOR_CHOICES = {"validation": "Validation", "stand_in": "Pseudo out-of-domain"}
COSTS: dict[str, Callable[[Run], float | None]] = {
    "parameters": lambda run: run.results["parameters"],
    "search_seconds": lambda run: run.search.seconds if run.search else None,
    "shortlist_seconds": lambda run: run.standings.seconds if run.standings else None,
    "training_steps": lambda run: run.results["training"]["steps"],
    "training_seconds": lambda run: run.results["training"]["seconds"],
}


def all_tables(comparison: Comparison) -> list[Table]:
    scores = score_tables(comparison)
    about = [cost_table(comparison), *choosing_tables(comparison.systems)]
    return [
        scores[0],
        architecture_table(comparison.systems),
        scores[1],
        *side_by_side_tables(comparison.systems),
        choice_table(comparison),
        *significance_tables(comparison),
        *scores[2:],
        *about,
        *sample_tables(comparison),
    ]


def spread(values: Sequence[float], decimals: int) -> str:
    if len(values) < 2:
        return f"{values[0]:,.{decimals}f}" if values else "-"
    return f"{mean(values):,.{decimals}f} ± {stdev(values):,.{decimals}f}"


def costs(system: System, name: str) -> list[float]:
    return [value for run in system.runs if (value := COSTS[name](run)) is not None]


def score_tables(comparison: Comparison) -> list[Table]:
    tests = comparison.tests
    tables: list[Table] = []
    for metric, (title, decimals) in METRICS.items():
        rows = [
            [system.label, str(len(system.runs)), *(spread(test.scores(system, metric), decimals) for test in tests)]
            for system in comparison.systems
        ]
        key = f"word_for_word_{metric}"  # where the runs had different training text, the best table is shown
        if any(rivals := [[x for system in comparison.systems for x in test.scores(system, key)] for test in tests]):
            rows.append(["word for word", "-", *(f"{max(own):.1f}" if own else "-" for own in rivals)])
        if f"copy_{metric}" in tests[0].facts:
            rows.append(["copying the source", "-", *(f"{test.facts[f'copy_{metric}']:.1f}" for test in tests)])
        if any(cell != "-" for row in rows for cell in row[2:]):
            headers = ["System", "Seeds", *(test.label for test in tests)]
            tables.append(Table(title, headers, rows, "" if tables else _score_note(comparison)))
    return tables


def _score_note(comparison: Comparison) -> str:
    seeds, notes = [len(system.runs) for system in comparison.systems], []
    if max(seeds) > 1:
        notes.append("Mean ± standard deviation over seeds.")
    if min(seeds) == 1:
        notes.append("One seed gives no deviation and no t-test: both need at least two. Sweep with -m seed=0,1,2.")
    if any(test.label != test.name for test in comparison.tests):
        notes.append("Tests of one name with different text are numbered, and never averaged.")
    if note := too_few_note((test.label, test.facts["pairs"]) for test in comparison.tests):
        notes.append(note)
    for test in comparison.tests:
        if overlap := max(entry.get("overlap") or 0 for system in comparison.systems for entry in test.entries(system)):
            notes.append(f"Up to {overlap:,} sources of {test.label} were trained on, which flatters its scores.")
    entries = (entry for test in comparison.tests for system in comparison.systems for entry in test.entries(system))
    if any(entry.get("overlap", 0) is None for entry in entries):
        notes.append("A model was fine-tuned from one whose training text is not on record, and may hold the tests.")
    return " ".join(notes)


def significance_tables(comparison: Comparison) -> list[Table]:
    def p(value: float | None) -> str:
        return "-" if value is None else f"{value:#.3g}" if value >= 0.001 else "<0.001"

    rows = [
        [
            d.system.label,
            d.test.label,
            METRICS[d.metric][0],
            f"{d.lead:+.1f}",
            p(d.t_test_p),
            p(d.bootstrap.p),
            d.verdict,
        ]
        for system in comparison.systems
        for d in comparison.differences
        if d.system is system
    ]
    note = (
        "The t-test is two-sided, over seeds. The bootstrap is paired, over sentences. A verdict needs p below "
        f"{LEVEL} in both, with no allowance for the number of rows."
    )
    headers = ["System", "Test", "Metric", "Lead", "t-test p", "Bootstrap p", "Verdict"]
    return [Table(f"Against {comparison.baseline.label}", headers, rows, note)] if rows else []


def choice_sets(comparison: Comparison) -> dict[tuple[str, str], BySystem]:
    """Return the results for making choices by each set's key in results.json and its label."""
    labels, sets = SetLabels(), defaultdict[tuple[str, str], BySystem](dict)
    for (name, title), system in product(FOR_CHOICES.items(), comparison.systems):
        for run in (run for run in system.runs if name in run.results):
            label = labels[title, choice_fingerprint(run.config, name)]
            sets[name, label].setdefault(system.label, []).append(run.results[name])
    return sets


def choice_table(comparison: Comparison) -> Table:
    sets = {label: entries for (_, label), entries in choice_sets(comparison).items()}
    rows = [
        [system.label, *(spread([one["chrf"] for one in own.get(system.label, ())], 1) for own in sets.values())]
        for system in comparison.systems
    ]
    notes = ["Choose settings by these, and never by the tests."]
    if sets.keys() - FOR_CHOICES.values():
        notes.append("Each column is on different text, so compare only within a column.")
    notes.append(too_few_note((label, next(iter(own.values()))[0]["pairs"]) for label, own in sets.items()))
    return Table("chrF++ for making choices", ["System", *sets], rows, " ".join(notes).strip())


def cost_table(comparison: Comparison) -> Table:
    def cells(system: System) -> list[str]:
        means = (f"{mean(values):,.0f}" if (values := costs(system, name)) else "-" for name in COSTS)
        devices = {run.search.device if run.search else run.results["training"]["device"] for run in system.runs}
        return [system.label, *means, "; ".join(sorted(devices))]

    headers = ["System", "Parameters", "Search, s", "Selection, s", "Training steps", "Training, s", "Device"]
    return Table("Size and cost", headers, [cells(system) for system in comparison.systems])


def architecture_table(systems: list[System]) -> Table:
    def figures(run: Run) -> list[str]:
        if not run.search:
            return ["-", "-"]
        share = run.search.indirect_share
        return [f"{run.search.convergence.distance_from_uniform:.1%}", "-" if share is None else f"{share:.1%}"]

    rows = [[system.label_of(run), *figures(run), run.design] for system in systems for run in system.runs]
    note = (
        "A search's weights are 0% from uniform at the start, and 100% when each decision's winner has them all. The "
        "indirect share is the part of the architecture's gradient that came through the two lower levels."
    )
    searched = any(run.search for system in systems for run in system.runs)
    return Table("Architectures", ["Run", "From uniform", "Indirect share", "Architecture"], rows, note * searched)


def side_by_side_tables(systems: list[System]) -> list[Table]:
    runs = ((system.label_of(run), run) for system in systems for run in system.runs)
    return [
        replace(table, title=f"{table.title}: {label}") for label, run in runs for table in side_by_side(run.results)
    ]


def choosing_tables(systems: list[System]) -> list[Table]:
    """Return the tables on how the architectures were chosen."""
    return [*search_tables(systems), *halving_tables(systems)]


def sample_tables(comparison: Comparison) -> list[Table]:
    return [
        Table(
            f"Sample: {sample.test.label}, line {sample.line}",
            ["From", "Text"],
            [["source", sample.pair[0]], ["reference", sample.pair[1]], *map(list, sample.translations.items())],
            prose=True,
        )
        for sample in comparison.samples()
    ]


def left_out_tables(study: Study) -> list[Table]:
    rows = [[name, reason] for name, reason in study.left_out]
    return [Table("Runs that are in no table", ["Run", "Why"], rows, prose=True)] if rows else []

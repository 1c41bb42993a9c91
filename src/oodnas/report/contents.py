"""A report's tables, as plain text cells that every format then escapes in its own way."""

import heapq
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from statistics import mean, stdev

from sacrebleu.metrics.chrf import CHRF

from oodnas.report.comparison import LEVEL, Comparison, Difference, Sample, Test
from oodnas.report.study import Run, System, typed_overrides
from oodnas.report.tables import Table, domain_distance, side_by_side, too_few_note

_WORST_SHOWN = 3  # of each test
_MOST_JUDGED = 500  # evenly spaced lines of each test
_FEWEST_CHARACTERS = 20  # of a reference; a shorter one scores 0 too easily

# By key in results.json: the name, the decimals to show, and which of two scores is better.
METRICS = {
    "chrf": ("chrF++", 1, max),
    "bleu": ("BLEU", 1, max),
    "moses_bleu": ("BLEU on Moses tokens, as in the paper", 1, max),
    "bits_per_character": ("Bits per character (lower is better)", 3, min),
    "looping": ("Translations that loop, %", 1, min),
    "lost_numbers": ("Numbers lost, %", 1, min),
    "lost_placeholders": ("Placeholders lost, %", 1, min),
}
COSTS: dict[str, Callable[[Run], float | None]] = {
    "parameters": lambda run: run.results["parameters"],
    "search_seconds": lambda run: run.search.seconds if run.search else None,
    "shortlist_seconds": lambda run: run.standings.seconds if run.standings else None,
    "training_steps": lambda run: run.results["training"]["steps"],
    "training_seconds": lambda run: run.results["training"]["seconds"],
}


def spread(values: Sequence[float], decimals: int) -> str:
    if len(values) < 2:
        return f"{values[0]:,.{decimals}f}" if values else "-"
    return f"{mean(values):,.{decimals}f} ± {stdev(values):,.{decimals}f}"


def costs(system: System, name: str) -> list[float]:
    return [value for run in system.runs if (value := COSTS[name](run)) is not None]


def score_table(comparison: Comparison, metric: str) -> Table:
    """Return each system's scores, then the yardsticks'. The table has no rows if no run has the metric."""
    (title, decimals, better), tests, systems = METRICS[metric], comparison.tests, comparison.systems
    lines = [(one.label, str(len(one.runs)), [test.scores(one, metric) for test in tests]) for one in systems]
    for name, key in (("word for word", f"word_for_word_{metric}"), ("copying the source", f"copy_{metric}")):
        scores = [sorted(entry[key] for _, entry in test.scored if key in entry) for test in tests]
        lines.append((name, "-", [own[-1:] for own in scores]))  # of runs on different training text, the best table
    lines = [(name, seeds, scores) for name, seeds, scores in lines if any(scores)]
    best: set[tuple[int, int]] = set()
    for column, own_scores in enumerate(zip(*(scores for _, _, scores in lines), strict=True), 2):
        means = {row: round(mean(own), decimals) for row, own in enumerate(own_scores) if own}
        best |= {(row, column) for row in means if len(means) > 1 and means[row] == better(means.values())}
    rows = [[name, seeds, *(spread(own, decimals) for own in scores)] for name, seeds, scores in lines]
    headers = ["System", "Seeds", *(test.label for test in tests)]
    return Table(title, headers, rows, _score_note(comparison), best=best)


def _score_note(comparison: Comparison) -> str:
    notes = ["Mean ± standard deviation over seeds."] if any(system.runs[1:] for system in comparison.systems) else []
    if abroad := [test.label for test in comparison.tests if not test.facts["in_domain"]]:
        notes.append(f"Out of domain: {', '.join(abroad)}.")
    overlaps = {test.label: [entry.get("overlap", 0) for _, entry in test.scored] for test in comparison.tests}
    for label, counts in overlaps.items():
        if most := max(count or 0 for count in counts):
            notes.append(f"Up to {most:,} pairs of {label} were trained on, which flatters its scores.")
    if any(None in counts for counts in overlaps.values()):
        notes.append("A model was fine-tuned from one whose training text is not on record, and may hold the tests.")
    return " ".join([*notes, _caveats(comparison.tests)]).strip()


def _caveats(sets: list[Test]) -> str:
    note = too_few_note((one.label, one.facts["pairs"]) for one in sets)
    if len({one.name for one in sets}) < len(sets):
        return f"Numbered columns are on different text, so compare only within a column. {note}".strip()
    return note


def significance_table(comparison: Comparison) -> Table:
    def cells(found: Difference) -> list[str]:
        values = found.t_test_p, found.bootstrap.p
        tests = ("-" if p is None else f"{p:#.3g}" if p >= 0.001 else "<0.001" for p in values)
        return [found.test.label, METRICS[found.metric][0], f"{found.lead:+.1f}", *tests, found.verdict]

    rows = [[one.label, *cells(d)] for one in comparison.systems for d in comparison.differences if d.system is one]
    note = (
        "The t-test is two-sided, over seeds. The bootstrap is paired, over sentences. A verdict needs p below "
        f"{LEVEL} in both, or with one seed in the bootstrap, with no allowance for the number of rows."
    )
    headers = ["System", "Test", "Metric", "Lead", "t-test p", "Bootstrap p", "Verdict"]
    return Table(f"Against {comparison.baseline.label}", headers, rows, note)


def choice_table(comparison: Comparison) -> Table:
    sets = comparison.choices
    rows = [[system.label, *(spread(one.scores(system, "chrf"), 1) for one in sets)] for system in comparison.systems]
    note = f"Choose settings by these, and never by the tests. {_caveats(sets)}"
    return Table("chrF++ for making choices", ["System", *(one.label for one in sets)], rows, note.strip())


def cost_table(comparison: Comparison) -> Table:
    def cells(system: System) -> list[str]:
        means = (f"{mean(values):,.0f}" if (values := costs(system, name)) else "-" for name in COSTS)
        devices = {run.search.device if run.search else run.results["training"]["device"] for run in system.runs}
        return [system.label, *means, "; ".join(sorted(devices))]

    headers = ["System", "Parameters", "Search, s", "Selection, s", "Training steps", "Training, s", "Device"]
    rows = [cells(system) for system in comparison.systems]
    if len({row[-1] for row in rows}) == 1:
        return Table("Size and cost", headers[:-1], [row[:-1] for row in rows], f"Device: {rows[0][-1]}.")
    return Table("Size and cost", headers, rows)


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


def sample_table(sample: Sample, remark: str = "") -> Table:
    return Table(f"{sample.test.label}, line {sample.line}{remark}", ["From", "Text"], sample.texts, prose=True)


def worst_tables(comparison: Comparison) -> Iterator[Table]:
    """Yield the best system's worst translations."""
    system, metric = comparison.best, CHRF(word_order=2)
    for test in (test for test in comparison.tests if test.runs(system)):
        pairs, translations = test.read(system)
        rows = range(0, len(pairs), -(-len(pairs) // _MOST_JUDGED))
        judged = [row for row in rows if len(pairs[row][1]) >= _FEWEST_CHARACTERS] or rows
        scored = ((metric.sentence_score(translations[row], [pairs[row][1]]).score, row) for row in judged)
        for chrf, row in heapq.nsmallest(_WORST_SHOWN, scored):
            sample = Sample(test, row + 1, pairs[row], {system.label: translations[row]})
            yield sample_table(sample, f": {chrf:.1f} chrF++")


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
            f"Tests: {', '.join(sizes)}. Text handling: {handling}. "
            f"Settings: {' '.join(typed_overrides(run.config)) or 'the defaults'}"
        )
        rows.append([system.label, f"{domain_distance(data)} {summary}".strip()])
    return Table("Data and settings", ["System", "Summary"], rows, prose=True)


TABLES: dict[str, Callable[[Comparison], Table]] = {  # those that `--table` offers
    **{metric: partial(score_table, metric=metric) for metric in METRICS},
    "validation": choice_table,
    "significance": significance_table,
    "cost": cost_table,
    "architectures": lambda comparison: architecture_table(comparison.systems),
}

"""What a report says, and in what order. The page and the text formats all render this outline."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Literal, NamedTuple

from oodnas.errors import SettingsError, suggest
from oodnas.report import answers, contents
from oodnas.report.charts import Chart
from oodnas.report.comparison import Comparison
from oodnas.report.figures import lambda_charts, lead_chart, run_charts
from oodnas.report.searches import choosing_tables
from oodnas.report.study import Run, Study, System
from oodnas.report.tables import Table

_EXAMPLES = 2  # at the top; the other samples come last
_ONE_SEED = "One seed gives no deviation and no t-test: both need at least two. Sweep with -m seed=0,1,2."


class Text(NamedTuple):
    text: str
    style: Literal["plain", "opening", "note", "warning"] = "plain"


class Section(NamedTuple):
    """Text formats show only the title of a part or a question."""

    title: str
    layout: Literal["part", "question", "folded", "unfolded", "row"]
    blocks: list["Block"]
    page_only: bool = False


Block = Section | Text | Table | Chart | Run  # a run stands for the diagram of its architecture


def outline(study: Study, comparisons: list[Comparison]) -> list[Block]:
    left_out = Table("Runs that are in no table", ["Run", "Why"], list(map(list, study.left_out)), prose=True)
    parts = [Section(comparison.languages, "part", _shown(_scored(comparison))) for comparison in comparisons]
    for languages, systems in study.unscored.items():
        blocks: list[Block] = [*_questions(systems), contents.architecture_table(systems), *_runs(systems)]
        parts.append(Section(f"{languages}, not trained", "part", _shown(blocks)))
    return _shown([left_out, *parts])


def named_tables(comparisons: list[Comparison], name: str) -> list[Table]:
    """Return the table that `--table` names, once for each language pair."""
    if name not in contents.TABLES:
        raise SettingsError(f"--table: there is no table '{name}'. {suggest(name, contents.TABLES)}")
    found = {one.languages: contents.TABLES[name](one) for one in comparisons}
    if not (tables := [replace(one, title=f"{one.title}, {pair}") for pair, one in found.items() if one.rows]):
        raise SettingsError(f"--table: these runs have no figures for '{name}'. Leave it out to see what they have.")
    return tables


def _scored(comparison: Comparison) -> Iterator[Block | None]:
    systems, (chrf, *others) = comparison.systems, (contents.score_table(comparison, key) for key in contents.METRICS)
    bleu, *others = (replace(table, note="") for table in others)
    samples = sorted(comparison.samples(), key=lambda sample: (sample.test.facts["in_domain"], sample.line > 1))
    examples, facts = list(map(contents.sample_table, samples)), comparison.tests[0].facts
    yield from (Text(answers.how_good(comparison), "opening"), Text(answers.SCALE, "note"))
    yield from (Text(warning, "warning") for warning in answers.warnings(comparison))
    yield from (chrf, *contents.side_by_side_tables(systems))
    yield Section("Examples", "unfolded", [*examples[:_EXAMPLES]])
    yield from _questions(systems)
    if systems[1:] and not all(system.runs[1:] for system in systems):
        yield Text(_ONE_SEED, "note")
    yield Section("", "row", _shown([lead_chart(comparison), *lambda_charts(comparison)]))
    yield from (bleu, contents.architecture_table(systems))
    verdicts = [Text(answers.verdict(system, comparison.baseline, answered=False)) for system in systems[1:]]
    yield Section("Significance, test by test", "folded", _shown([contents.significance_table(comparison), *verdicts]))
    yield Section("Scores for making choices", "folded", [contents.choice_table(comparison)])
    yield Section("Other scores, and cost", "folded", _shown([*others, contents.cost_table(comparison)]))
    yield Section("Data and settings", "folded", [contents.data_table(comparison)])
    yield Section("More translations", "folded", [*examples[_EXAMPLES:]])
    yield Section("The worst translations", "folded", [*contents.worst_tables(comparison)], page_only=True)
    yield from _runs(systems)
    yield from (Text(f"BLEU {facts['bleu_signature']}", "note"), Text(f"chrF++ {facts['chrf_signature']}", "note"))


def _questions(systems: list[System]) -> list[Section]:
    found = answers.answer_questions(systems)
    return [Section(question, "question", [*map(Text, sentences)]) for question, sentences in found.items()]


def _runs(systems: list[System]) -> Iterator[Section]:
    """Yield how the architectures were chosen, then each run's charts. Those of the first search are unfolded."""
    yield Section("Searching and halving", "folded", _shown(choosing_tables(systems)))
    runs = {system.label_of(run): run for system in systems for run in system.runs}
    unfolded = min(runs, key=lambda label: not runs[label].search)
    for label, run in runs.items():
        charts = Section("", "row", _shown([run if run.architecture else None, *run_charts(run)]))
        warnings = [Text(warning, "warning") for warning in (run.search.warnings if run.search else ())]
        yield Section(f"Run: {label}", "unfolded" if label == unfolded else "folded", [charts, *warnings], True)


def _shown(blocks: Iterable[Block | None]) -> list[Block]:
    """Leave out the tables and sections that are empty."""
    full = (block for block in blocks if block and not (isinstance(block, Table) and not block.rows))
    return [block for block in full if not (isinstance(block, Section) and not block.blocks)]

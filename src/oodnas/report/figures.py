"""A report's charts: of a comparison, and of each run."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import mean
from typing import Any

from oodnas.report.charts import Chart, Interval, Series, interval_chart, line_chart
from oodnas.report.comparison import Comparison, families
from oodnas.report.searches import decision_label
from oodnas.report.study import Run, Study
from oodnas.report.tables import slug
from oodnas.search.result import SearchResult
from oodnas.storage.metrics import Record

_NAMED_OPERATIONS = 3
_LEVELS = {"weights": "I, weights", "perturbation": "II, perturbation", "architecture": "III, architecture"}


def figure_files(study: Study, comparisons: list[Comparison]) -> Iterator[tuple[Path, Chart]]:
    """Yield every chart with a path for it, without a suffix. Each run's charts get a folder."""
    for comparison in comparisons:
        for chart in filter(None, [lead_chart(comparison), *lambda_charts(comparison)]):
            yield Path(slug(f"{comparison.languages} {chart.title}")), chart
    for run in (run for system in study.all_systems for run in system.runs):
        yield from ((Path(run.name, slug(chart.title)), chart) for chart in run_charts(run))


def lead_chart(comparison: Comparison) -> Chart | None:
    intervals = [
        Interval(d.test.label, d.system.label, d.lead, d.bootstrap.low, d.bootstrap.high)
        for d in comparison.differences
        if d.metric == "chrf"
    ]
    note = "Lines are 95% intervals over test sentences. They leave out the luck of the seeds."
    return interval_chart(f"Lead over {comparison.baseline.label}", intervals, "chrF++", note)


def lambda_charts(comparison: Comparison) -> list[Chart]:
    """A curve for each family of systems that differ only in lambda."""
    curves = [
        sorted(((system.settings["lambda_mmd"], system) for system in family), key=lambda member: member[0])
        for family in families(comparison.systems, "lambda_mmd")
    ]

    def chart(title: str, *keys: str) -> Chart | None:
        series = []
        for curve in curves:
            values = [(x, [_dig(run.results, keys) for run in system.runs]) for x, system in curve]
            first, second = (system.label.split() for _, system in curve[:2])
            name = " ".join(word for word in first if word in second and curves[1:]) or "the search"
            series.append(Series(name, [(x, mean(ys)) for x, ys in values if None not in ys]))
        return line_chart(f"{title} by lambda", series, "lambda_mmd")

    charts = [chart("Validation chrF++", "validation", "chrf"), chart("MMD", "search", "shift", "mmd")]
    return list(filter(None, [*charts, chart("NLL gap", "search", "shift", "nll_gap")]))


def _dig(tree: Any, keys: Sequence[str]) -> Any:
    for key in keys:
        tree = tree.get(key) if tree else None
    return tree


def _curve(records: list[Record], *keys: str) -> list[tuple[float, float]]:
    return [(record["step"], value) for record in records if (value := _dig(record, keys)) is not None]


def run_charts(run: Run) -> list[Chart]:
    records = run.folder.metrics.read()
    search, train = ([record for record in records if record["phase"] == phase] for phase in ("search", "train"))
    charts = []
    for node, final in (search[-1]["operations"] if search else {}).items():
        leaders = sorted(final, key=final.__getitem__, reverse=True)[:_NAMED_OPERATIONS]
        names = dict.fromkeys([*leaders, *search[0]["operations"][node]])
        series = [Series(name if name in leaders else None, _curve(search, "operations", node, name)) for name in names]
        charts.append(line_chart(f"Operation weights: {decision_label(node)}", series, "search step"))
    losses = [Series(name, _curve(search, f"{level}/loss")) for level, name in _LEVELS.items()]
    learning = [
        Series("training batch", _curve(train, "weights/nll")),
        Series("validation", _curve(train, "valid/nll")),
    ]
    charts += [
        line_chart("Each level's loss", losses, "search step"),
        line_chart("NLL in retraining", learning, "step"),
    ]
    return list(filter(None, [*charts, *(_shift_charts(run.search) if run.search else [])]))


def _shift_charts(search: SearchResult) -> list[Chart | None]:
    shift = search.shift or {}
    domains = [("perturbed text", "synthetic", shift), ("its words alone", "synthetic", search.word_shift or {})]
    domains += [(name, "real", figures) for name, figures in search.domains.items()]
    note = "Both by the supernet at the end of the search, against clean text of the corpus's own domain."
    charts = [
        interval_chart(
            title,
            [Interval(n, kind, d[key], 0, d[key]) for n, kind, d in domains if d.get(key) is not None],
            unit,
            note,
        )
        for key, title, unit in (
            ("nll_gap", "How much harder each domain is", "NLL gap, nats a token"),
            ("mmd", "How far each domain is", "MMD squared"),
        )
    ]
    histograms = []
    for key, name in (("angles", "perturbation"), ("noise_angles", "noise of equal size")):
        counts = _dig(shift, (key, "histogram")) or []
        steps = [(90 * (index + edge) / len(counts), count) for index, count in enumerate(counts) for edge in (0, 1)]
        histograms.append(Series(name, steps))
    note = (
        "Sentences by their angle to the plane of their nearest clean neighbours. In high dimensions, noise nears 90."
    )
    return [*charts, line_chart("Local angles", histograms, "degrees", note)]

"""`report.html`, one self-contained file without scripts: its charts, and saving it without losing a user's edits."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from statistics import mean
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined, Template

from oodnas.model.architecture import FIXED_NODES
from oodnas.progress import log
from oodnas.report import contents, usability
from oodnas.report.answers import answer_questions
from oodnas.report.charts import Chart, Interval, Series, interval_chart, line_chart
from oodnas.report.comparison import Comparison, compare
from oodnas.report.searches import decision_label
from oodnas.report.study import Run, Study, read_study
from oodnas.search.result import SearchResult
from oodnas.storage import edits
from oodnas.storage.files import write_text
from oodnas.storage.metrics import Record

_NAMED_OPERATIONS = 3
_LEVELS = {"weights": "I, weights", "perturbation": "II, perturbation", "architecture": "III, architecture"}


def write_page(folders: Sequence[Path], target: Path) -> None:
    study = read_study(folders)
    save_page(as_html(study, compare(study)), target)


def as_html(study: Study, comparisons: list[Comparison]) -> str:
    charts = {"lead_chart": _lead_chart, "lambda_charts": _lambda_charts, "run_charts": _run_charts}
    others = {"contents": contents, "usability": usability, "fixed_nodes": FIXED_NODES}
    page = _template().render(
        study=study, comparisons=comparisons, answer_questions=answer_questions, **others, **charts
    )
    return edits.sealed(f"{page}\n", "report")


def save_page(page: str, target: Path, force: bool = False) -> bool:
    if not (saved := save_report(page, target, force)):
        log.warning("%s may have been edited, so it was left as it is. oodnas report --force replaces it.", target)
    return saved


def save_report(report: str, target: Path, force: bool = False) -> bool:
    """Write the report. Return False, and write nothing, if `target` holds anything but an unedited report."""
    if target.is_char_device() or target.is_fifo():  # such as /dev/stdout
        target.write_bytes(report.encode())
    elif force or edits.is_unedited(target, "report"):
        write_text(target, report)
        edits.record(target, "report")
    else:
        return False
    return True


@cache
def _template() -> Template:
    loader = PackageLoader("oodnas.report", ".")
    options: Any = {"undefined": StrictUndefined, "trim_blocks": True, "lstrip_blocks": True}
    return Environment(loader=loader, autoescape=True, **options).get_template("page.html")


def _lead_chart(comparison: Comparison) -> Chart | None:
    intervals = [
        Interval(d.test.label, d.system.label, d.lead, d.bootstrap.low, d.bootstrap.high)
        for d in comparison.differences
        if d.metric == "chrf"
    ]
    note = "Lines are 95% intervals over test sentences. They leave out the luck of the seeds."
    return interval_chart(f"Lead over {comparison.baseline.label}", intervals, "chrF++", note)


def _lambda_charts(comparison: Comparison) -> list[Chart]:
    """A curve for each family of systems that differ only in lambda."""
    families = defaultdict(list)
    for system in comparison.systems:
        if (trade_off := system.settings.get("lambda_mmd")) is not None:
            others = repr(sorted((system.settings | {"lambda_mmd": None}).items()))
            families[others].append((trade_off, system))
    curves = [sorted(family, key=lambda member: member[0]) for family in families.values() if len(family) > 1]

    def chart(title: str, *keys: str) -> Chart | None:
        series = []
        for curve in curves:
            values = [(x, [_dig(run.results, keys) for run in system.runs]) for x, system in curve]
            name = " ".join(word for word in curve[0][1].label.split() if not word.startswith("lambda_mmd="))
            name = name or "the search"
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


def _run_charts(run: Run) -> list[Chart]:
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
    domains = [("perturbed text", "synthetic", shift), ("invented words", "synthetic", search.word_shift or {})]
    domains += [(name, "real", figures) for name, figures in search.domains.items()]
    note = "Both by the supernet at the end of the search, against training text."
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
    note = "Sentences by their angle to the plane of their nearest clean neighbours. Noise is near 90 degrees too."
    return [*charts, line_chart("Local angles", histograms, "degrees", note)]

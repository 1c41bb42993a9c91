"""What the records show, in Markdown."""

from collections import defaultdict
from collections.abc import Sequence
from statistics import mean, quantiles, variance

from tabulate import tabulate

from benchmarks.table import Corpus, Row
from benchmarks.table.signals import signal_tables
from oodnas.model.architecture import DEFAULTS
from oodnas.report.contents import spread

Groups = dict[str, list[Row]]

_FEWEST_RANKED = 5


def report(corpus: Corpus, rows: list[Row], runs: Sequence[Row] = ()) -> str:
    if len({row["text"] for row in rows}) > 1:
        raise SystemExit("The table's rows were trained on different text. Remake them from one copy of the corpus.")
    by_name = _by_name(rows)
    draws = {name: seeds for name, seeds in by_name.items() if name.startswith("draw-")}
    parts = [f"{len(draws)} of {corpus.draws} draws are recorded."]
    if len(draws) >= _FEWEST_RANKED:
        firsts = [seeds[0] for seeds in draws.values()]
        truths = {
            label: [mean(_chrf(row, tests) for row in seeds) for seeds in draws.values()]
            for label, tests in _columns(corpus).items()
        }
        of_runs = {(row["name"], row["seed"]): row | row["search"] for row in (*rows, *runs) if "search" in row}
        parts += [_scores(corpus, by_name, draws), *signal_tables(firsts, truths, list(of_runs.values()))]
    return "\n\n".join([*parts, *([_runs(corpus, _by_name(runs))] if runs else [])])


def _by_name(rows: Sequence[Row]) -> Groups:
    by_name = defaultdict(list)
    for row in sorted(rows, key=lambda row: row["seed"]):
        by_name[row["name"]].append(row)
    return by_name


def _chrf(row: Row, tests: list[str]) -> float:
    return mean(row["scores"][test]["chrf"] for test in tests)


def _columns(corpus: Corpus, *in_domain: str) -> dict[str, list[str]]:
    return {f"`{test}`": [test] for test in (*in_domain, *corpus.tests)} | {"Out of domain": corpus.out_of_domain}


def _scores(corpus: Corpus, by_name: Groups, draws: Groups) -> str:
    columns, firsts = _columns(corpus, "valid"), [seeds[0] for seeds in draws.values()]
    groups = {"all draws": firsts}
    for key, default in DEFAULTS.items():
        for row in sorted(firsts, key=lambda row, key=key: row["architecture"].get(key, "")):
            groups.setdefault(f"draws with `{row['architecture'].get(key, default)}`", []).append(row)
    groups |= {f"`{name}`": seeds for name, seeds in by_name.items() if name not in draws}
    lines = [
        [label, len(group), *(spread([_chrf(row, tests) for row in group], 1) for tests in columns.values())]
        for label, group in groups.items()
    ]
    tenths = (quantiles([_chrf(row, tests) for row in firsts], n=10, method="inclusive") for tests in columns.values())
    lines.insert(1, ["their top tenth starts at", "", *(f"{own[-1]:.1f}" for own in tenths)])
    if repeated := [seeds for seeds in draws.values() if len(seeds) > 1]:
        noise = (mean(variance(_chrf(row, tests) for row in seeds) for seeds in repeated) for tests in columns.values())
        lines.append(["one draw's seeds", sum(map(len, repeated)), *(f"± {value**0.5:.1f}" for value in noise)])
    return tabulate(lines, ["chrF++", "Rows", *columns], "github", disable_numparse=True)


def _runs(corpus: Corpus, by_name: Groups) -> str:
    columns, lines = _columns(corpus, "in_domain"), []
    baseline = {row["seed"]: _chrf(row, corpus.out_of_domain) for row in by_name.get("baseline", [])}
    for name, seeds in by_name.items():
        paired = [row for row in seeds if row["seed"] in baseline and name != "baseline"]
        leads = ", ".join(f"{_chrf(row, corpus.out_of_domain) - baseline[row['seed']]:+.1f}" for row in paired)
        scores = (spread([_chrf(row, tests) for row in seeds], 1) for tests in columns.values())
        lines.append([f"`{name}`", len(seeds), *scores, leads, _minutes(seeds)])
    headers = ["Whole runs, chrF++", "Seeds", *columns, "Lead over `baseline`", "Minutes"]
    return tabulate(lines, headers, "github", disable_numparse=True)


def _minutes(runs: list[Row]) -> str:
    by_machine = defaultdict(list)
    for run in runs:
        by_machine[run["machine"]].append((run["choosing_seconds"] + run["seconds"]) / 60)
    return "; ".join(f"{mean(minutes):.0f} on {machine}" for machine, minutes in by_machine.items())

"""What the recorded rows show, in Markdown. A signal is ranked against the domain that choices may use."""

import math
from collections import defaultdict
from collections.abc import Callable
from statistics import mean, stdev, variance

from scipy.stats import spearmanr
from tabulate import tabulate

from benchmarks.table import Corpus, Row
from benchmarks.table.supernets import choices_of
from benchmarks.table.texts import TEXTS
from oodnas.model.architecture import Architecture

_FEWEST_RANKED = 5


def report(corpus: Corpus, rows: list[Row], searches: list[Row]) -> str:
    if len({row["text"] for row in rows}) > 1:
        raise SystemExit("The table's rows were trained on different text. Remake them from one copy of the corpus.")
    by_name = defaultdict(list)
    for row in rows:
        by_name[row["name"]].append(row)
    draws = {name: seeds for name, seeds in by_name.items() if name.startswith("draw-")}
    parts = [f"{len(draws)} of {corpus.draws} draws are recorded."]
    if len(draws) >= _FEWEST_RANKED:
        parts += [_scores(corpus, by_name, draws), _signals(corpus, draws, searches)]
    return "\n\n".join(parts)


def _chrf(seeds: list[Row], test: str) -> float:
    return mean(row["scores"][test]["chrf"] for row in seeds)


def _scores(corpus: Corpus, by_name: dict[str, list[Row]], draws: dict[str, list[Row]]) -> str:
    tests, lines = ["valid", *corpus.tests], []
    groups = {"all draws": list(draws.values())}
    for key, default in (("output_head", "softmax"), ("positions", "sinusoidal")):
        for seeds in draws.values():
            groups.setdefault(f"draws with `{seeds[0]['architecture'].get(key, default)}`", []).append(seeds)
    best = max(draws, key=lambda name: _chrf(draws[name], corpus.choose_on))
    groups[f"the best draw on `{corpus.choose_on}`"] = [draws[best]]
    groups |= {f"`{name}`": [seeds] for name, seeds in by_name.items() if name not in draws}
    for label, group in groups.items():
        columns = [[_chrf(seeds, test) for seeds in group] for test in tests]
        lines.append(
            [
                label,
                len(group),
                *(f"{mean(one):.1f}" + (f" ± {stdev(one):.1f}" if len(one) > 1 else "") for one in columns),
            ]
        )
    if repeated := [seeds for seeds in by_name.values() if len(seeds) > 1]:
        noise = (mean(variance(row["scores"][test]["chrf"] for row in seeds) for seeds in repeated) for test in tests)
        lines.append(["one architecture's seeds", len(repeated), *(f"± {value**0.5:.1f}" for value in noise)])
    return tabulate(
        lines, ["chrF++", "Architectures", *(f"`{test}`" for test in tests)], "github", disable_numparse=True
    )


def _signals(corpus: Corpus, draws: dict[str, list[Row]], searches: list[Row]) -> str:
    firsts = [seeds[0] for seeds in draws.values()]
    truth = [_chrf(seeds, corpus.choose_on) for seeds in draws.values()]

    def correlation(merit: Callable[[Row], float]) -> str:
        return f"{spearmanr([merit(row) for row in firsts], truth).statistic:.2f}"

    def summed(table: dict[str, dict[str, float]], value: Callable[[float], float] = float) -> Callable[[Row], float]:
        def merit(row: Row) -> float:
            choices = choices_of(Architecture.from_json(row["architecture"], row["name"]), list(table))
            return sum(value(table[decision][choices[decision]]) for decision in table)

        return merit

    lines, weights = [], []
    for step, losses in firsts[0]["nll"].items():
        cells = (correlation(lambda row, s=step, t=text: -row["nll"][s][t]) if text in losses else "" for text in TEXTS)
        lines.append([f"its own loss after {step} steps", *cells])
    for search in searches:
        label = f"`{search['name']}`, seed {search['seed']}"
        if "paths" in search:
            cells = (correlation(lambda row, own=search["paths"][text]: -own[row["name"]]) for text in TEXTS)
            lines.append([f"its path's loss in {label}", *cells])
        else:
            lines.append([f"masking in {label}", *(correlation(summed(search["masking"][text])) for text in TEXTS)])
        weights.append([label, correlation(summed(search["weights"], lambda weight: math.log(weight + 1e-6)))])
    tables = [(lines, ["Spearman", *TEXTS.values()]), (weights, ["The operation weights of", "Spearman"])]
    return "\n\n".join(tabulate(*table, "github", disable_numparse=True) for table in tables if table[0])

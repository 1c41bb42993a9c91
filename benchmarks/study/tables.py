"""The study's tables in Markdown, from the records alone."""

import json
from pathlib import Path
from statistics import mean
from typing import Any

from tabulate import tabulate

from benchmarks.study import COMMON, PARTS, SYSTEMS
from oodnas.report.contents import spread

Run = dict[str, Any]


def out_of_domain(run: Run, metric: str = "chrf") -> float:
    return mean(test[metric] for test in run["tests"].values() if not test["in_domain"])


def text_of(run: Run) -> tuple[str, ...]:
    return tuple(value for key, value in sorted(run["fingerprints"].items()) if key.startswith(("valid", "tests.")))


def tables(results: Path) -> str:
    corpora: dict[str, dict[str, list[Run]]] = {}
    for part in PARTS:
        if (path := results / f"{part}.json").is_file():
            corpus, system = part.split("/")
            corpora.setdefault(corpus, {})[system] = json.loads(path.read_text())["runs"]
    for corpus, systems in corpora.items():
        if len({text_of(run) for runs in systems.values() for run in runs}) > 1:
            raise SystemExit(f"The records in {results / corpus} are of different text. Rerun all its parts.")
    return "\n\n".join([f"Every run has `{' '.join(COMMON)}`.", *map(_table, corpora.values())])


def _table(systems: dict[str, list[Run]]) -> str:
    first = next(iter(systems.values()))[0]
    tests, rows = sorted(first["tests"], key=lambda name: not first["tests"][name]["in_domain"]), []
    for system, runs in systems.items():
        scores = [spread([run["tests"][test]["chrf"] for run in runs], 1) for test in tests]
        plain = [] if system == "transformer" else systems.get("transformer", [])
        leads = ", ".join(
            f"{out_of_domain(ours) - out_of_domain(theirs):+.1f}" for ours, theirs in zip(runs, plain, strict=False)
        )
        chrf, bleu = (spread([out_of_domain(run, metric) for run in runs], 1) for metric in ("chrf", "bleu"))
        rows.append([f"`{' '.join(SYSTEMS[system])}`", *scores, chrf, leads, bleu])
    copying = [*(first["tests"][test]["copy_chrf"] for test in tests), out_of_domain(first, "copy_chrf")]
    rows.append(
        ["copying the source", *(f"{value:.1f}" for value in copying), "", f"{out_of_domain(first, 'copy_bleu'):.1f}"]
    )
    headers = ["chrF++", *(f"`{test}`" for test in tests), "Out-of-domain mean", "Lead, by seed", "Out-of-domain BLEU"]
    return tabulate(rows, headers, "github", disable_numparse=True)

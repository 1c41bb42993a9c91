"""Whole runs, as a user would make them. What one chooses can also be trained as a row of the table."""

from collections.abc import Iterable
from pathlib import Path

from benchmarks.table import Corpus, Row, machine, on_one_thread, settled
from benchmarks.table.rows import train_row
from oodnas.config.settings import Settings
from oodnas.model.architecture import Architecture
from oodnas.pipeline.run import run
from oodnas.search.result import SearchResult
from oodnas.search.trials import Standings
from oodnas.storage.run_folder import RunFolder

# The model and the steps are what the recipe gives the Igbo corpus.
_COMMON = ["scale=quick", "model=tiny", "train.steps=3600"]
_MAIN = ["search=pdarts", "lambda_mmd=1.5"]
RUNS = {
    "default": _MAIN,
    "best": ["experiment=best"],
    "random": ["method=random"],
    "baseline": ["experiment=baseline"],
    "convolutional": ["method=convolutional"],
    # The search's own first choice, without halving's luck.
    "three_levels": [*_MAIN, "select=top"],
    "without_level_2": ["search=pdarts", "method.shift=none", "select=top"],
    "first_order": [*_MAIN, "hypergradient=first_order", "select=top"],
    "ood": ["experiment=paper", "recipe=robust", "method=ood", "search.steps=1900"],
    "bilevel": ["experiment=paper", "recipe=robust", "method=bilevel", "search.steps=1500"],
}


def chosen_row(data: list[str], settings: Settings, corpus: Corpus, name: str, out: Path) -> Row:
    """Run `name` until it has chosen, or resume it, and train its choice as any other row."""
    folder = _run(_settings(data, name, settings.seed, out, "until=search"))
    return train_row(settings, corpus, name, Architecture.read(folder.architecture)) | _choosing(folder)


def whole_run(data: list[str], name: str, seed: int, out: Path) -> Row:
    """Figures only: no corpus text, and no path."""
    folder = _run(settings := _settings(data, name, seed, out))
    results = folder.read_results()
    assert results
    scores = {test: {key: round(own[key], 2) for key in ("chrf", "bleu")} for test, own in results["tests"].items()}
    return {
        "name": name,
        "seed": seed,
        "overrides": [*_COMMON, *RUNS[name]],
        "architecture": results["architecture"],
        "parameters": results["parameters"],
        "scores": scores,
        "machine": machine(settings),
        "seconds": round(results["training"]["seconds"]),
    } | _choosing(folder)


def _settings(data: list[str], name: str, seed: int, out: Path, *overrides: str) -> Settings:
    return settled(*data, *_COMMON, *RUNS[name], f"seed={seed}", f"out='{out / f'{name}-{seed}'}'", *overrides)


def _run(settings: Settings) -> RunFolder:
    with on_one_thread(settings):
        return run(settings)


def _choosing(folder: RunFolder) -> Row:
    search, standings = SearchResult.read(folder), Standings.read(folder)
    last = {one.candidate: one for played in (standings.rounds if standings else []) for one in played}
    seconds = (search.seconds if search else 0) + sum(one.seconds for one in last.values())
    return {"choosing_seconds": round(seconds)} | ({"search": _search_figures(search)} if search else {})


def _search_figures(result: SearchResult) -> Row:
    shifts = {"perturbation": result.shift, **result.domains}
    return {
        "converged": result.convergence.converged,
        "from_uniform": round(result.convergence.distance_from_uniform, 3),
        "indirect_share": result.indirect_share and round(result.indirect_share, 4),
        "shifts": {name: _rounded(own, 3, ("nll_gap", "mmd")) for name, own in shifts.items() if own},
        "weights": {decision: _rounded(own, 6, own) for decision, own in result.operation_weights.items()},
    }


def _rounded(figures: dict[str, float], decimals: int, keys: Iterable[str]) -> dict[str, float]:
    return {key: round(figures[key], decimals) for key in keys}

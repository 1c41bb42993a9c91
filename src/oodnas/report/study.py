"""Finding runs, and sorting them into systems: runs that differ only in their seed."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from oodnas.errors import StorageError
from oodnas.evaluation.scores import score
from oodnas.evaluation.tokenizers import bleu_signature
from oodnas.model.architecture import SHIPPED, Architecture
from oodnas.runs.folder import RunFolder
from oodnas.runs.sweep import SWEEP_FILE, read_jobs
from oodnas.search.result import SearchResult
from oodnas.search.standings import Standings
from oodnas.settings.keys import FREE_KEYS, MODEL_KEYS, SOURCE_KEYS, flatten, is_under

_IGNORED = ("format", "seed", "versions", "fingerprints.architecture", *FREE_KEYS, *SOURCE_KEYS, *MODEL_KEYS)
_OF_THE_LEVELS = ("search", "search_data", "hypergradient", "kernel", "perturbation", "lambda_mmd", "unroll_steps")
_TELLING = ("data.name", "scale", "lambda_mmd", "model.width", "train.steps")  # tried first, to tell systems apart


@dataclass(frozen=True)
class Run:
    """A run that has been scored, or has stopped once its architecture was chosen."""

    name: str
    folder: RunFolder
    config: dict[str, Any]
    architecture: Architecture
    search: SearchResult | None
    trials: list[dict[str, Any]]  # of its shortlist, if it had one
    results: dict[str, Any]  # empty if it has not been scored
    standings: Standings | None = None  # of its halving, if it had one

    @property
    def is_transformer(self) -> bool:
        return str(self.config["architecture"] or self.config["method"]["name"]) == "transformer"

    def settings(self) -> dict[str, Any]:
        """Return those that shaped its result, other than the seed."""
        has_levels = self.search or self.config["method"]["trains_on_shift"]
        is_given = self.config["architecture"] or self.config["method"]["strategy"] in SHIPPED
        unused = [*_IGNORED, *(() if has_levels else _OF_THE_LEVELS), *(["space"] if is_given else ())]
        unused += ["select"] if self.selector == "top" else []
        settings = {key: value for key, value in flatten(self.config).items() if not is_under(key, unused)}
        return settings | ({"train.steps": self.results["training"]["planned_steps"]} if self.results else {})

    @property
    def selector(self) -> str:
        return "top" if self.is_transformer or self.config["init_from"] else str(self.config["select"]["name"])

    def kind(self) -> str:
        config, method = self.config, self.config["method"]
        search = "paths" if config["search"]["paths"] and config["search"]["stages"] == 1 else config["search"]["name"]
        name = method["name"] + (f" ({search})" if self.search else "")
        if method["strategy"] not in ("differentiable", method["name"]) and not method["trains_on_shift"]:
            name = f"strategy={method['strategy']}"
        words = [f"architecture={config['architecture']}" if config["architecture"] else name]
        if config["init_from"]:
            words = [f"fine-tuned {Path(config['init_from']).name}"]
        words += [f"select={self.selector}"] if self.selector != "top" else []
        words += ["back-translated"] if config["back_translation"]["text"] else []
        words += [f"recipe={config['recipe']['name']}"] if config["recipe"]["name"] != "plain" else []
        return " ".join(words)


@dataclass
class System:
    label: str
    runs: list[Run]  # one for each seed

    @property
    def settings(self) -> dict[str, Any]:
        return self.runs[0].settings()

    def label_of(self, run: Run) -> str:
        return f"{self.label}, seed {run.config['seed']}"


@dataclass
class Study:
    title: str
    systems: dict[str, list[System]] = field(default_factory=dict)  # by language pair
    unscored: dict[str, list[System]] = field(default_factory=dict)  # likewise, those that stopped after the search
    left_out: list[tuple[str, str]] = field(default_factory=list)  # each run's name, and why


def read_study(paths: Sequence[Path]) -> Study:
    found: dict[Path, str | None] = {}
    for path in paths:
        if not (inside := dict(_find_runs(path.resolve()))):
            raise StorageError(f"{path} holds no run. Give the folder of a run or a sweep, or one above several.")
        found |= {place: error or found.get(place) for place, error in inside.items()}
    root = os.path.commonpath([place.parent for place in found])
    study = Study((paths[0].resolve() if len(paths) == 1 else Path(root)).name or "Runs")
    groups: dict[str, list[Run]] = defaultdict(list)
    for place, error in found.items():
        name = os.path.relpath(place, root)
        run = _open(name, RunFolder(place), error)
        if isinstance(run, str):
            study.left_out.append((name, run))
            continue
        group = groups[repr(sorted(run.settings().items()))]
        if twin := next((other for other in group if other.config["seed"] == run.config["seed"]), None):
            if run.results.get("tests", {}).keys() > twin.results.get("tests", {}).keys():  # a test was added to it
                group[group.index(twin)], twin, name = run, run, twin.name
            study.left_out.append((name, f"not counted: it has the settings and the seed of {twin.name}"))
        else:
            group.append(run)
    for runs in groups.values():
        languages = "{src} to {tgt}".format(**runs[0].config["data"])
        (study.systems if runs[0].results else study.unscored).setdefault(languages, []).append(
            System(_label(runs), runs)
        )
    for systems in (*study.systems.values(), *study.unscored.values()):
        _tell_apart(systems)
    return study


def _label(runs: list[Run]) -> str:
    """A method that is named after an architecture gives way to the one that its selector chose."""
    label, first = runs[0].kind(), runs[0]
    asked = str(first.config["architecture"] or first.config["method"]["strategy"])
    if first.selector == "top" or not (first.config["architecture"] or asked in SHIPPED):
        return label
    names = {architecture: name for name, architecture in SHIPPED.items()}
    trained = dict.fromkeys(names.get(run.architecture, "own architecture") for run in runs)
    return " or ".join(trained) + label[label.index(" select=") :]


def _find_runs(path: Path) -> Iterator[tuple[Path, str | None]]:
    """Yield each run's folder, with the error that its sweep recorded."""
    if RunFolder(path).config.is_file():
        yield path, None
        return
    jobs = {job.folder: job.error for job in read_jobs(path / SWEEP_FILE)} if (path / SWEEP_FILE).is_file() else {}
    yield from jobs.items()
    for child in sorted(path.iterdir()) if path.is_dir() else ():
        # A sweep's searches/ only serve its jobs, and a link to anything but a run might lead in a circle.
        wanted = RunFolder(child).config.is_file() if child.is_symlink() else child.is_dir()
        if wanted and child not in jobs and child.name != "searches":
            yield from _find_runs(child)


def _open(name: str, folder: RunFolder, error: str | None) -> Run | str:
    """Return the run, or why it cannot be reported."""
    try:
        config, results = folder.read_config(), folder.read_results()
        is_training = folder.model.is_dir() or any(record["phase"] == "train" for record in folder.metrics.read())
        if config and (results or (folder.architecture.is_file() and not is_training and not error)):
            run = _read_run(name, folder, config, results or {})
            run.settings()
            for test, scores in run.results.get("tests", {}).items():
                (pairs, translations), language = folder.read_test(test), config["data"]["tgt"]
                if {len(pairs), len(translations)} != {scores["pairs"]}:
                    return f"unreadable: its translations or references of {test} have been changed"
                if scores["bleu_signature"] != bleu_signature(language, [pair[1] for pair in pairs]):  # none are mixed
                    scores |= score(translations, pairs, language)
            return run
    except (StorageError, OSError, KeyError, TypeError, ValueError) as fault:
        return f"unreadable: {fault}"
    if error:
        return f"failed: {error}"
    if folder.trials.exists():
        halves = config and config["select"]["name"] == "halving"
        return f"unfinished: it has reached its {'halving' if halves else 'shortlist'}"
    last = folder.metrics.read()[-1:]
    return "unfinished: " + (f"it has reached step {last[0]['step']} of {last[0]['phase']}" if last else "no step yet")


def _read_run(name: str, folder: RunFolder, config: dict[str, Any], results: dict[str, Any]) -> Run:
    if results:
        architecture = Architecture.from_json(results["architecture"], folder.results)
        search, shortlist = results["search"], results.get("shortlist")
    else:
        architecture, search, shortlist = (
            Architecture.read(folder.architecture),
            folder.read_search(),
            folder.read_shortlist(),
        )
    trials = shortlist["trials"] if shortlist else []
    found = SearchResult.from_json(search, folder) if search else None
    standings = Standings.from_json(results.get("halving"), folder.path) if results else Standings.read(folder)
    return Run(name, folder, config, architecture, found, trials, results, standings)


def _tell_apart(systems: list[System]) -> None:
    """Where labels are the same, add a setting that differs."""
    for label in dict.fromkeys(system.label for system in systems):
        alike = [system for system in systems if system.label == label]
        settings = [system.settings for system in alike]
        keys = [key for key in {k: 0 for s in settings for k in s} if len({repr(s.get(key)) for s in settings}) > 1]
        if keys:
            key = min(keys, key=lambda key: not (key in _TELLING or key.endswith(".name")))
            shown = key.removesuffix(".name").replace("fingerprints.", "data.")
            for system, own in zip(alike, settings, strict=True):
                system.label += f" {shown}={own.get(key)}"
            _tell_apart(alike)

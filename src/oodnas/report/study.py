"""Finding runs, grouping them into systems (runs that differ only in their seed), and labelling the systems."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from oodnas.config.settings.keys import FREE_KEYS, MODEL_KEYS, SOURCE_KEYS, flatten, is_under, override_key
from oodnas.config.settings.unused import why_unused
from oodnas.errors import SettingsError, StorageError
from oodnas.model.architecture import Architecture
from oodnas.search.result import SearchResult
from oodnas.search.trials import Standings
from oodnas.storage.migrations import stored_command
from oodnas.storage.run_folder import RunFolder
from oodnas.storage.sweep import SWEEP_FILE, read_jobs
from oodnas.translation.scores import bleu_signature, score

Tree = dict[str, Any]

_IGNORED = ("format", "seed", "effort", "implied", "versions", *FREE_KEYS, *SOURCE_KEYS, *MODEL_KEYS)
_NAMES = ("experiment", "row", "method")  # groups whose option is a label by itself, without "group="
_OF_CHOOSING = ("architecture", "init_from", "method.strategy", "search", "lambda_mmd", "select", "select.name")
_NOT_IN_LABELS = ("seed", *FREE_KEYS, *SOURCE_KEYS)
_MOST_WORDS = 2  # of a label, unless it takes more to tell systems apart
_PREFERRED_KEYS = ("data.name", "scale", "lambda_mmd", "model.width", "train.steps")  # the first to tell systems apart


@dataclass(frozen=True, eq=False)
class Run:
    """A run that has been scored, or has stopped once its architecture was chosen."""

    name: str
    folder: RunFolder
    config: dict[str, Any]
    architecture: Architecture | None  # None for a pretrained model
    search: SearchResult | None
    results: dict[str, Any]  # empty if it has not been scored
    standings: Standings | None = None  # of its halving, if it had one

    @property
    def strategy(self) -> str:
        """The strategy that proposed the run's architecture, or the architecture name or file that was given."""
        return str(self.config["architecture"] or self.config["method"]["strategy"])

    @property
    def design(self) -> str:
        return self.architecture.name if self.architecture else f"that of {self.results['start']['name']}"

    @property
    def is_transformer(self) -> bool:
        return self.strategy == "transformer" and not self.config["method"]["trains_on_shift"]

    @cached_property
    def settings(self) -> dict[str, Any]:
        """The settings that affected the run's result, other than the seed."""
        config = self.config
        used = {key: value for key, value in flatten(config).items() if not is_under(key, _IGNORED)}
        used = {key: value for key, value in used.items() if not why_unused(key, config)}
        if not config["architecture"]:  # random draws differ by seed, but a given file may have been edited
            used.pop("fingerprints.architecture", None)
        if self.is_transformer:  # the Transformer is initialised the same in every space
            used = {key: value for key, value in used.items() if not is_under(key, ["space", "select"])}
        return used | ({"train.steps": self.results["training"]["planned_steps"]} if self.results else {})


@dataclass
class System:
    label: str
    runs: list[Run]  # one for each seed

    @property
    def settings(self) -> dict[str, Any]:
        return self.runs[0].settings

    def label_of(self, run: Run) -> str:
        return f"{self.label}, seed {run.config['seed']}"


@dataclass
class Study:
    title: str
    systems: dict[str, list[System]] = field(default_factory=dict)  # by language pair
    unscored: dict[str, list[System]] = field(default_factory=dict)  # by language pair; stopped after the search
    left_out: list[tuple[str, str]] = field(default_factory=list)  # each run's name, and why

    @property
    def all_systems(self) -> list[System]:
        return [system for systems in (*self.systems.values(), *self.unscored.values()) for system in systems]

    def find_label(self, name: str, option: str) -> str:
        """Return the label that `name` means: a whole label, the first words of just one, or a run's folder."""
        labels, path = dict.fromkeys(system.label for system in self.all_systems), Path(name).expanduser().resolve()
        found = {label for label in labels if label.startswith(f"{name} ")}
        found = found or {one.label for one in self.all_systems if path in (run.folder.path for run in one.runs)}
        if name not in labels and len(found) != 1:
            raise SettingsError(f"{option}: no single system is called '{name}'. Choose from {str([*labels])[1:-1]}.")
        return name if name in labels else found.pop()

    def relabel(self, names: Iterable[tuple[str, str]]) -> None:
        """Give each named system its new label."""
        labels = {system.label: system.label for system in self.all_systems}
        labels |= {self.find_label(name, "--label"): label.strip() for name, label in names}
        if len(set(labels.values()) - {""}) < len(labels):
            raise SettingsError("--label: give each system a label that is not empty, and that no other one has.")
        for system in self.all_systems:
            system.label = labels[system.label]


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
        group = groups[repr(sorted(run.settings.items()))]
        if twin := next((other for other in group if other.config["seed"] == run.config["seed"]), None):
            if run.results.get("tests", {}).keys() > twin.results.get("tests", {}).keys():  # a test was added to it
                group[group.index(twin)], twin, name = run, run, twin.name
            study.left_out.append((name, f"not counted: it has the settings and the seed of {twin.name}"))
        else:
            group.append(run)
    for runs in groups.values():
        languages = "{src} to {tgt}".format(**runs[0].config["data"])
        (study.systems if runs[0].results else study.unscored).setdefault(languages, []).append(System("", runs))
    for systems in (*study.systems.values(), *study.unscored.values()):
        labels = label_systems([(system.runs[0].config, system.settings) for system in systems])
        for system, label in zip(systems, labels, strict=True):
            system.label = label
    return study


def _find_runs(path: Path) -> Iterator[tuple[Path, str | None]]:
    """Yield each run's folder, with the error that its sweep recorded."""
    if RunFolder(path).config.is_file():
        yield path, None
        return
    jobs = {job.folder: job.error for job in read_jobs(path / SWEEP_FILE)} if (path / SWEEP_FILE).is_file() else {}
    yield from jobs.items()
    for child in sorted(path.iterdir()) if path.is_dir() else ():
        # Skip a sweep's searches/, which only serve its jobs. Follow links only to runs, since others might loop.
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
            _ = run.settings  # a damaged config fails here
            for test, scores in run.results.get("tests", {}).items():
                (pairs, translations), language = folder.read_test(test), config["data"]["tgt"]
                if {len(pairs), len(translations)} != {scores["pairs"]}:
                    return f"unreadable: its translations or references of {test} have been changed"
                if scores["bleu_signature"] != bleu_signature(language, [pair[1] for pair in pairs]):  # never mix kinds
                    scores |= score(translations, pairs, language)
            return run
    except (StorageError, OSError, KeyError, TypeError, ValueError) as fault:
        return f"unreadable: {fault}"
    if error:
        return f"failed: {error}"
    if folder.trials.exists():
        return "unfinished: it has reached its halving"
    last = folder.metrics.read()[-1:]
    return "unfinished: " + (f"it has reached step {last[0]['step']} of {last[0]['phase']}" if last else "no step yet")


def _read_run(name: str, folder: RunFolder, config: dict[str, Any], results: dict[str, Any]) -> Run:
    if results:
        architecture = results["architecture"] and Architecture.from_json(results["architecture"], folder.results)
        search = results["search"]
    else:
        architecture, search = Architecture.read(folder.architecture), folder.read_search()
    found = SearchResult.from_json(search, folder) if search else None
    standings = Standings.from_json(results.get("halving"), folder.path) if results else Standings.read(folder)
    return Run(name, folder, config, architecture, found, results, standings)


def label_systems(systems: Sequence[tuple[Tree, Tree]]) -> list[str]:
    """Return a short, distinct label for each system, given its stored config and its settings by dotted key."""
    commands = [typed_overrides(config) for config, _ in systems]
    common, labels = set.intersection(*map(set, commands)), []
    for command in commands:
        own = [text for text in command if text not in common]
        if not 0 < len(own) <= _MOST_WORDS:
            telling = [text for text in command if override_key(text) in (*_NAMES, *_OF_CHOOSING)]
            own = [text for text in telling if text in own] or telling
        labels.append(" ".join(map(_spell, own[:_MOST_WORDS])) or "default")
    typed = {override_key(text) for command in commands for text in command}
    return _made_distinct(labels, [settings for _, settings in systems], typed)


def typed_overrides(config: Tree) -> list[str]:
    """Return the overrides that can set a system apart, names first."""
    origin = (
        f"architecture={config['architecture']}" if config["architecture"] else f"method={config['method']['name']}"
    )
    command = [text for text in stored_command(config, [origin]) if not is_under(override_key(text), _NOT_IN_LABELS)]
    return sorted(command, key=lambda text: override_key(text) not in _NAMES)


def _spell(override: str) -> str:
    return override.partition("=")[2] if override_key(override) in _NAMES else override


def _made_distinct(labels: list[str], settings: list[Tree], typed: set[str]) -> list[str]:
    """Where labels are the same, add a setting that differs: if possible, one of the `typed` keys."""

    def rank(key: str) -> tuple[bool, bool]:
        return key.removesuffix(".name") not in typed, not (key in _PREFERRED_KEYS or key.endswith(".name"))

    longer = []
    for label, own in zip(labels, settings, strict=True):
        alike = [theirs for other, theirs in zip(labels, settings, strict=True) if other == label]
        keys = [key for theirs in alike for key in theirs if len({repr(one.get(key)) for one in alike}) > 1]
        key = min(keys, key=rank, default=None)
        shown = key and key.removesuffix(".name").replace("fingerprints.", "data.").replace("data.architecture", "file")
        longer.append(f"{label} {shown}={own.get(key)}" if key else label)
    return labels if longer == labels else _made_distinct(longer, settings, typed)

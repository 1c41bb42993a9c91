"""Revising a run without losing what it has: with a longer search, other decoding or more tests."""

import shutil
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from oodnas.errors import StorageError
from oodnas.pipeline.data import load_data
from oodnas.pipeline.identity import changed_settings, check_data, check_settings
from oodnas.pipeline.plan import Plan
from oodnas.progress import log
from oodnas.runs.folder import RunFolder
from oodnas.settings import Settings
from oodnas.storage.files import replacing


def start_from_relative(folder: RunFolder, plan: Plan, neighbours: Iterable[Path]) -> None:
    """Copy a run that the plan only revises, if `folder` is new. A revised command names another folder."""
    if folder.path.exists():
        return
    for relative in sorted(map(RunFolder, neighbours), key=lambda one: -one.config.stat().st_mtime):
        with suppress(StorageError):  # it is another run, or busy, or unreadable
            if not _is_revised_by(relative, plan.settings):
                continue
            check_data(relative, load_data(plan, relative).fingerprints)
            with relative.locked(), replacing(folder.path) as draft:
                shutil.copytree(relative.path, draft, ignore=shutil.ignore_patterns(".*", relative.superseded.name))
                own = plan.settings.model_dump(mode="json", include={"command", "out"})
                RunFolder(draft).write_config((relative.read_config() or {}) | own)
            log.info("This revises %s, so it starts from a copy of that run.", relative.path)
            return


def _is_revised_by(relative: RunFolder, settings: Settings) -> bool:
    stored, data = relative.read_binding_config(), settings.data.model_dump(mode="json")
    if not stored or not relative.architecture.is_file():
        return False
    if any(stored["data"][key] != data[key] for key in ("train", "valid", "test")):
        return False
    check_settings(relative, settings)
    changes = changed_settings(stored, settings)
    has_trained = relative.model.is_dir() or any(relative.checkpoints.glob("train-*"))
    if has_trained and stored["train"]["steps"] != settings.train.steps:  # its learning rates were others
        return False
    if "search.steps" in changes and not any(relative.checkpoints.glob("search-*")):
        return False
    first_tests = {key.removeprefix("tests.") for key in stored["fingerprints"]} & stored["data"]["tests"].keys()
    return first_tests <= data["tests"].keys() and bool(changes or data["tests"].keys() - first_tests)


def set_model_aside(folder: RunFolder) -> None:
    """Move all that was trained for the stored architecture to a run folder of its own, under `superseded/`."""
    config = folder.read_config()
    assert config is not None
    snapshots = [path for kind in ("train", "weights") for path in folder.checkpoints.glob(f"{kind}-*")]
    products = (folder.results, folder.report, folder.translations, folder.references, folder.model, *snapshots)
    target = folder.superseded / f"search.steps-{config['search']['steps']}"
    if moving := [path for path in products if path.exists()]:
        if not target.exists():
            with replacing(target) as draft:
                (draft / folder.checkpoints.name).mkdir(parents=True)
                for path in (folder.config, folder.architecture, folder.metrics.path):
                    shutil.copy(path, draft)
        for path in moving:
            path.replace(target / path.relative_to(folder.path))
        log.warning("The longer search chose another architecture. What was made of the earlier one is in %s", target)
    folder.metrics.rewind("train", 0)

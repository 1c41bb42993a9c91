"""Revising a run without losing what it has: with a longer search, other decoding or more tests."""

import shutil
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from oodnas.devices import choose_device
from oodnas.errors import StorageError
from oodnas.pipeline.data import load_data
from oodnas.pipeline.identity import changed_settings, check_data, check_settings
from oodnas.pipeline.plan import make_plan
from oodnas.pipeline.settling import settle
from oodnas.progress import log
from oodnas.runs.folder import RunFolder
from oodnas.settings import Settings
from oodnas.settings.keys import is_under
from oodnas.storage.checkpoints import numbered_files
from oodnas.storage.files import remove, replacing


def start_from_relative(settings: Settings, relatives: Iterable[Settings]) -> Settings:
    """Fill a new run's folder with a copy of a run that it only revises, and return the settings to go on under.

    Each of `relatives` is what the same command would mean in another run's folder.
    """
    folder = Path(settings.out).expanduser()
    for wanted in () if folder.exists() else relatives:
        relative = RunFolder(Path(wanted.out))
        with suppress(StorageError):  # it is another run, or busy, or unreadable
            wanted = settle(wanted, choose_device(wanted.device), relative.read_binding_config())
            if not _is_revised_by(relative, wanted, settings.automatic):
                continue
            check_data(relative, load_data(make_plan(wanted), relative, quiet=True).fingerprints)
            with relative.locked(), replacing(folder) as draft:
                shutil.copytree(
                    relative.path, draft, ignore=shutil.ignore_patterns(".lock", ".*.partial", relative.superseded.name)
                )
                own = settings.model_dump(mode="json", include={"command", "own_presets", "out"})
                RunFolder(draft).write_config((relative.read_config() or {}) | own)
            log.info("This revises %s, so it starts from a copy of that run.", relative.path)
            return wanted.model_copy(update={"out": settings.out, "device": settings.device})
    return settings


def _is_revised_by(relative: RunFolder, settings: Settings, automatic: Sequence[str]) -> bool:
    """Return whether a copy would save work, and end as a new run would, which would settle `automatic` afresh."""
    stored, data = relative.read_binding_config(), settings.data.model_dump(mode="json")
    has_trained = relative.model.is_dir() or any(relative.checkpoints.glob("train-*"))
    can_search_on = any(relative.checkpoints.glob("search-*")) or bool(settings.search_data)
    if not stored or not (has_trained or can_search_on):
        return False
    check_settings(relative, settings)
    changes, tests = changed_settings(stored, settings), stored["data"]["tests"].keys()
    other_steps = "search.steps" in changes or stored["train"]["steps"] != settings.train.steps
    if other_steps and any(is_under(key, ("search", "select")) for key in automatic):
        return False
    if "search.steps" in changes:
        return can_search_on and settings.search.lr_decay != "linear" and tests == data["tests"].keys()
    same_training = not has_trained or stored["train"]["steps"] == settings.train.steps
    return same_training and tests <= data["tests"].keys() and bool(changes or tests < data["tests"].keys())


def set_model_aside(folder: RunFolder) -> None:
    """Move all that was trained for the stored architecture to a run folder of its own, under `superseded/`."""
    config = folder.read_config()
    assert config is not None
    snapshots = [path for kind in ("train", "weights") for path in numbered_files(folder.checkpoints, kind)]
    products = (folder.results, folder.report, folder.translations, folder.model, *snapshots)
    records = (
        folder.config,
        folder.architecture,
        folder.search,
        folder.shortlist,
        folder.halving,
        folder.metrics.path,
        folder.references,
        folder.seen,
    )
    target = folder.superseded / f"search.steps-{config['search']['steps']}"
    if moving := [path for path in products if path.exists()]:
        if not target.exists():
            with replacing(target) as draft:
                (draft / folder.checkpoints.name).mkdir(parents=True)
                for path in filter(Path.exists, records):
                    (shutil.copytree if path.is_dir() else shutil.copy)(path, draft / path.name)
        for path in moving:
            path.replace(target / path.relative_to(folder.path))
        log.warning("The longer search chose another architecture. What was made of the earlier one is in %s", target)
    if not RunFolder(folder.reverse).model.is_dir():  # a half-trained reverse model has the earlier architecture
        remove(folder.reverse)
    folder.metrics.rewind("train", 0)

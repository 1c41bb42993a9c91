"""Recording a run's settings and data fingerprints in `config.yaml`, and checking against them on resuming."""

import platform
from collections.abc import Iterable
from importlib.metadata import version
from pathlib import Path
from typing import Any

from oodnas import __version__
from oodnas.config.settings import Settings
from oodnas.config.settings.keys import FREE_KEYS, LOCATION_KEYS, flatten, is_under, override_key, with_values
from oodnas.errors import OtherRunError, StorageError
from oodnas.storage.migrations import upgrade_fingerprints
from oodnas.storage.run_folder import RunFolder

Changes = dict[str, tuple[Any, Any]]  # by key: the stored value, and the new one

# Any effect of these shows in the fingerprints.
_CHECKS = ("data.check_languages", "data.clean.near_copies", "data.held_out_from")


def check_settings(folder: RunFolder, settings: Settings) -> None:
    """Refuse settings under which the run in `folder` cannot go on."""
    logs = (folder.metrics.path, folder.pseudo_ood, folder.seen)
    is_run = "fingerprints" in (folder.read_config() or {})
    if not is_run and (theirs := [*folder.products(), *filter(Path.exists, (*logs, folder.config))]):
        raise StorageError(
            f"{folder.path} is not a run folder, and a run would overwrite {theirs[0]}. Choose another out=."
        )
    if not (stored := folder.read_binding_config()):
        return
    old, new = flatten(stored), flatten(settings.model_dump(mode="json"))
    keys = (key for key in sorted(old.keys() & new.keys()) if not is_under(key, (*FREE_KEYS, *LOCATION_KEYS, *_CHECKS)))
    changes = {key: (old[key], new[key]) for key in keys if old[key] != new[key]}
    obstacles = {key: _obstacle(key, folder, settings, *values) for key, values in changes.items()}
    refused = {key: changes[key] for key, obstacle in obstacles.items() if obstacle is not None}
    _refuse(folder, "settings", refused, dict.fromkeys(filter(None, obstacles.values())))


def _obstacle(key: str, folder: RunFolder, settings: Settings, old: Any, new: Any) -> str | None:
    """Return None if the run can continue with the new value. Otherwise return the reason, or "" if it is obvious."""
    if is_under(key, ["decode"]):
        translates = settings.select.judge_by == "chrf" and folder.trials.exists()
        return "Its trials must all be decoded alike. Let them finish, and then change decode." if translates else None
    if key == "batching" and not folder.products():
        return None
    if key != "search.steps" or not settings.searches:
        return ""
    if settings.search.stages > 1:
        return "A search of several stages cannot go on, since search.steps decides when each stage is pruned."
    return None if new > old else "A search can go on for more steps, but cannot go back to fewer."


def check_data(folder: RunFolder, fingerprints: dict[str, str]) -> None:
    if stored := folder.read_binding_config():
        old, new = upgrade_fingerprints(stored["fingerprints"], fingerprints), fingerprints
        changes = {key: (old.get(key), new.get(key)) for key in sorted(old | new) if old.get(key) != new.get(key)}
        edited = {key: pair for key, pair in changes.items() if is_under(key, ["plugins"])}
        _refuse(folder, "plugin code", edited, ["The file that registers it has been edited since the run began."])
        reason = "A run's first tests were cleaned out of its training text, so they stay. Add others under new names."
        _refuse(folder, "data", changes, [reason] if any(is_under(key, ["tests"]) for key in changes) else [])


def _refuse(folder: RunFolder, what: str, changes: Changes, reasons: Iterable[str]) -> None:
    if changes:
        lines = [f"  {key}: {old} then, {new} now" for key, (old, new) in changes.items()]
        cure = "Go back to those, or start a new run with out=FOLDER. Nothing was changed."
        if folder.search.is_file() and "search.steps" not in changes:
            cure += (
                f" A new run can take this one's choice: replace its search settings with architecture={folder.path}"
            )
        raise OtherRunError("\n".join([f"{folder.path} holds a run with other {what}:", *lines, *reasons, cure]))


def record_run(folder: RunFolder, settings: Settings, fingerprints: dict[str, str]) -> None:
    """Write `config.yaml`, unless the folder already holds this run. Call this with the folder locked."""
    check_settings(folder, settings)
    check_data(folder, fingerprints)
    if not folder.read_binding_config():
        content = settings.model_dump(mode="json") | {"versions": _versions(), "fingerprints": fingerprints}
        folder.metrics.path.unlink(missing_ok=True)
        folder.write_config(content)
    elif not (folder.architecture.is_file() or folder.model.is_dir()):  # nothing has been decided under the old values
        of_the_machine = [] if folder.products() else ["batching", "compute"]
        record_settings(folder, settings, "search.steps", "decode", *of_the_machine)


def record_settings(folder: RunFolder, settings: Settings, *keys: str) -> None:
    """Bring these keys of `config.yaml` up to date, once the folder's other files agree with them."""
    stored, new = folder.read_config(), settings.model_dump(mode="json")
    assert stored is not None
    content = with_values(stored, {key: value for key, value in flatten(new).items() if is_under(key, keys)})
    if "data.tests" in keys:  # a test that was added once stays
        content["data"]["tests"] = stored["data"]["tests"] | new["data"]["tests"]
    if content != stored and "command" in stored:
        # A later command that omits `decode` means the defaults, so record the decoding overrides in the command.
        decoding = [override for override in settings.command if is_under(override_key(override), ["decode"])]
        others = [override for override in stored["command"] if not is_under(override_key(override), ["decode"])]
        content["command"] = [*others, *decoding]
    if content != stored:
        folder.write_config(content)


def _versions() -> dict[str, str]:
    packages = ("torch", "betty-ml", "sentencepiece", "sacrebleu")
    return {"oodnas": __version__, "python": platform.python_version()} | {name: version(name) for name in packages}

"""What makes a run the run it is: the content of `config.yaml`, and the check against it on resuming."""

import platform
from importlib.metadata import version
from pathlib import Path
from typing import Any

from oodnas import __version__
from oodnas.errors import StorageError
from oodnas.runs.folder import SOURCE_KEYS, RunFolder, flatten, is_under
from oodnas.settings import Settings

# These name files. Files may move, so their content is compared instead, by fingerprint.
_LOCATIONS = ("architecture", *SOURCE_KEYS)


def _binding_config(folder: RunFolder) -> dict[str, Any] | None:
    """A run that failed before it had anything to show, say for want of memory, binds its folder to nothing."""
    stored = folder.read_config()
    return stored if stored and (folder.products() or stored["until"] == "data") else None


def check_settings(folder: RunFolder, settings: Settings) -> None:
    logs = (folder.metrics.path, folder.stand_in)
    if not folder.config.exists() and (foreign := [*folder.products(), *filter(Path.exists, logs)]):
        raise StorageError(
            f"{folder.path} is not a run folder, and a run would overwrite {foreign[0]}. Choose another out=."
        )
    if stored := _binding_config(folder):
        old, new = flatten(stored), flatten(settings.model_dump(mode="json"))
        # A key that the stored run lacks was added by a later release.
        keys = [key for key in old.keys() & new.keys() if not is_under(key, _LOCATIONS)]
        folder.require_same("settings", {key: old[key] for key in keys}, {key: new[key] for key in keys})


def record_run(folder: RunFolder, settings: Settings, fingerprints: dict[str, str]) -> None:
    """Write `config.yaml`, unless the folder holds a different run."""
    check_settings(folder, settings)
    if stored := _binding_config(folder):
        folder.require_same("data", stored["fingerprints"], fingerprints)
    else:
        content = settings.model_dump(mode="json") | {"versions": _versions(), "fingerprints": fingerprints}
        folder.metrics.path.unlink(missing_ok=True)
        folder.write_config(content)


def record_steps(folder: RunFolder, steps: int) -> None:
    stored: dict[str, Any] = folder.read_config() or {}
    folder.write_config(stored | {"train": stored["train"] | {"steps": steps}})


def _versions() -> dict[str, str]:
    packages = ("torch", "betty-ml", "sentencepiece", "sacrebleu")
    return {
        "oodnas": __version__,
        "python": platform.python_version(),
        **{name: version(name) for name in packages},
    }

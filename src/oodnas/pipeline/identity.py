"""What makes a run the run it is: the content of `config.yaml`, and the check against it on resuming."""

import platform
from importlib.metadata import version
from typing import Any

from oodnas import __version__
from oodnas.runs.folder import RunFolder, flatten
from oodnas.settings import Settings

# These name files. Files may move, so their content is compared instead, by fingerprint.
_LOCATIONS = ("architecture", "data.train", "data.valid", "data.test", "data.tests")


def check_settings(folder: RunFolder, settings: Settings) -> None:
    if stored := folder.read_config():
        old, new = flatten(stored), flatten(settings.model_dump(mode="json"))
        # A key that the stored run lacks was added by a later release.
        keys = [key for key in old.keys() & new.keys() if not _is_location(key)]
        folder.require_same("settings", {key: old[key] for key in keys}, {key: new[key] for key in keys})


def record_run(folder: RunFolder, settings: Settings, fingerprints: dict[str, str]) -> None:
    """Write `config.yaml`, unless the folder holds a different run."""
    check_settings(folder, settings)
    stored = folder.read_config()
    if stored:
        folder.require_same("data", stored["fingerprints"], fingerprints)
    else:
        content = settings.model_dump(mode="json") | {"versions": _versions(), "fingerprints": fingerprints}
        folder.write_config(content)


def record_steps(folder: RunFolder, steps: int) -> None:
    stored: dict[str, Any] = folder.read_config() or {}
    folder.write_config(stored | {"train": stored["train"] | {"steps": steps}})


def _is_location(key: str) -> bool:
    return any(key == location or key.startswith(f"{location}.") for location in _LOCATIONS)


def _versions() -> dict[str, str]:
    packages = ("torch", "betty-ml", "sentencepiece", "sacrebleu")
    return {
        "oodnas": __version__,
        "python": platform.python_version(),
        **{name: version(name) for name in packages},
    }

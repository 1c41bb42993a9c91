"""The folder of a run that is given no `out`. Its name follows from the command, which finds it again."""

import hashlib
import json
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path, PurePath
from typing import Any

from oodnas.config.auto import ALWAYS_QUICK
from oodnas.config.presets import Composed, Presets
from oodnas.config.settings.keys import FREE_KEYS, REVISABLE_KEYS, is_under, override_key
from oodnas.errors import StorageError
from oodnas.progress import log
from oodnas.storage.migrations import RENAMED_KEYS
from oodnas.storage.run_folder import RunFolder

_LONGEST_NAME = 120
_LONGEST_VALUE = 24

RUNS = Path("runs")


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:8]


def folder_name(stem: str | None, values: Mapping[str, object]) -> str:
    """Such as `ood-pdarts+seed-1`. It has no = or comma, so it can be passed to Hydra unquoted."""
    name = "+".join(filter(None, [stem, *(f"{key}-{_spell(value)}" for key, value in sorted(values.items()))]))
    name = re.sub(r"[^A-Za-z0-9_.+-]", "_", name)
    return name if len(name) <= _LONGEST_NAME else f"{name[: _LONGEST_NAME - 9]}+{digest(name)}"


def _spell(value: object) -> str:
    text = value if isinstance(value, str) else json.dumps(value)
    if len(text) <= _LONGEST_VALUE and re.fullmatch(r"[A-Za-z0-9_.-]+", text):
        return text
    return f"{PurePath(value).stem[:_LONGEST_VALUE]}-{digest(value)}" if isinstance(value, str) else digest(value)


def find_folder(command: Composed, presets: Presets, implied: Sequence[str] = ()) -> Path:
    """Return the folder that this command has made before, or else the one that it is to make.

    A name leaves out what equals the defaults, so an earlier release may have named the same run otherwise.
    `implied` are the groups that this command has as its defaults.
    """
    changes, usual = _changes(command, presets), presets.compose(implied).groups if implied else {}
    for group in {"program", "space", "select", "recipe"}.intersection(map(override_key, command.overrides), usual):
        if usual[group] != command.groups[group] and usual[group] != presets.compose([]).groups[group]:
            changes[group] = command.groups[group]
    name, runs = _name(command, changes), _stored_runs(command)
    for path in sorted(runs, key=lambda path: path != name):
        if _is_made_by(runs[path], command, presets):
            return path
    of_format_1 = [path for path, stored in runs.items() if "command" not in stored]
    if of_format_1 and (old := _name_in_format_1(command, presets)) in of_format_1:
        return old
    if not name.exists():
        for path in [path for path, stored in runs.items() if _is_made_by(stored, command, presets, REVISABLE_KEYS)][
            :1
        ]:
            log.info("This starts a new run. To revise %s instead, and keep its work, add out=%s", path, path)
    return name


def _stored_runs(command: Composed) -> dict[Path, dict[str, Any]]:
    """Return the config of each run under `runs/` that has the command's data preset."""
    data, runs = str(command.groups["data"]), {}
    folders = [folder for folder in RUNS.glob("*") if data in (folder.name, folder.name.rpartition("-")[0])]
    for path in sorted(path.parent for folder in folders for path in folder.glob("[!.]*/config.yaml")):
        with suppress(StorageError):
            runs[path] = RunFolder(path).read_config() or {}
    return runs


def _is_made_by(stored: dict[str, Any], command: Composed, presets: Presets, apart_from: Sequence[str] = ()) -> bool:
    """Return whether this command, with the user's presets as they are now, made the run and let it be named."""
    if "command" not in stored or "out" in map(override_key, stored["command"]):
        return False

    def essential(overrides: Sequence[str]) -> list[str]:
        kept = (text for text in overrides if not is_under(override_key(text), (*FREE_KEYS, *apart_from)))
        return sorted((text for text in kept if text not in stored.get("implied", ())), key=override_key)

    is_same = essential(stored["command"]) == essential(command.overrides)
    return is_same and stored.get("own_presets") == presets.fingerprint(command.groups)


def _name_in_format_1(command: Composed, presets: Presets) -> Path:
    """Format 1 stored no command, so its runs are known by their names. Its defaults are today's `experiment=paper`."""
    defaults = {None: ["experiment=paper"], "best": ["method=convolutional", "search=darts"]}
    typed = list(map(override_key, command.overrides))
    added = [text for text in defaults.get(command.groups["experiment"], []) if override_key(text) not in typed]
    then, old_names = presets.compose([*added, *command.overrides]), {new: old for old, new in RENAMED_KEYS.items()}
    changes = {key: value for key, value in _changes(then, presets).items() if key not in map(override_key, added)}
    return _name(then, {old_names.get(key, key): value for key, value in changes.items()})


def _name(command: Composed, changes: dict[str, Any]) -> Path:
    """Return runs/DATA/METHOD-SEARCH, followed by the other `changes` from the defaults."""
    changes = {key: value for key, value in changes.items() if key not in ("data", "method")}
    corpus = {key: changes.pop(key) for key in list(changes) if key.startswith("data.")}
    data = f"{command.groups['data']}-{digest(corpus)}" if corpus else str(command.groups["data"])
    stem, tree = command.groups["method"], command.tree
    if tree["init_from"]:
        stem = "fine_tuned"
    elif tree["architecture"] is None and tree["method"]["strategy"] == "differentiable":
        stem = f"{stem}-{changes.pop('search', command.groups['search'])}"
    return RUNS / data / folder_name(stem, changes)


def _changes(command: Composed, presets: Presets) -> dict[str, Any]:
    """Return the groups and values that differ from their defaults, or from what the experiment makes of those."""
    experiment = command.groups["experiment"]
    defaults = presets.compose([f"experiment={experiment}"] if experiment else []).groups | {"experiment": None}
    groups = {group: option for group, option in command.groups.items() if option != defaults.get(group)}
    choices = tuple(f"{group}={option}" for group, option in groups.items() if group in defaults)
    preset = presets.compose(choices).unresolved
    values = {
        key: float(value) if isinstance(preset.get(key), float) and isinstance(value, int) else value
        for key, value in (dict.fromkeys(preset) | command.unresolved).items()
        if value != preset.get(key) and not is_under(key, FREE_KEYS)
    }
    if command.groups["data"] in ALWAYS_QUICK and groups.get("scale") == "quick":
        del groups["scale"]
    return groups | values

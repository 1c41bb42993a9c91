"""The folder of a run that is given no `out`: named from its settings, and found again when defaults change."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from oodnas.composition.naming import digest, folder_name
from oodnas.composition.presets import Composed, Presets
from oodnas.composition.scale import ALWAYS_QUICK
from oodnas.errors import SettingsError, StorageError
from oodnas.runs.folder import RunFolder
from oodnas.settings.aliases import RENAMED_KEYS, with_current_names
from oodnas.settings.keys import FREE_KEYS, is_under, override_key

RUNS = Path("runs")


def neighbours(command: Composed) -> list[Path]:
    """Return the runs under `runs/` that have the command's data preset."""
    data = str(command.groups["data"])
    folders = [folder for folder in RUNS.glob("*") if data in (folder.name, folder.name.rpartition("-")[0])]
    return sorted(path.parent for folder in folders for path in folder.glob("[!.]*/config.yaml"))


def find_folder(command: Composed, presets: Presets, implied: Sequence[str] = ()) -> Path:
    """Return the folder that this command has made before, or else the one that it is to make.

    A name leaves out what equals the defaults, so an earlier release may have named the same run otherwise.
    `implied` are the groups that this command would have as its defaults.
    """
    name = _name(command, presets, implied)
    unrecorded = []
    for path in sorted(neighbours(command), key=lambda path: path != name):
        with suppress(StorageError):
            stored = RunFolder(path).read_config() or {}
            if "command" not in stored:
                unrecorded.append(path)
            elif "out" not in map(override_key, stored["command"]) and is_made_by(stored, command, presets):
                return path
    with suppress(SettingsError):  # the command may use a setting that did not exist then
        earlier = replace(presets, of_format_1=True)
        if (
            unrecorded
            and (old := _name(earlier.compose(_without(command.overrides, FREE_KEYS)), earlier)) in unrecorded
        ):
            return old
    return name


def is_made_by(stored: dict[str, Any], command: Composed, presets: Presets, apart_from: Sequence[str] = ()) -> bool:
    """Return whether a run that stored its command was made by this command, with these presets of the user's."""
    said = (
        [text for text in one if text not in stored.get("implied", ())]
        for one in (stored["command"], command.overrides)
    )
    theirs, ours = (_without(one, (*FREE_KEYS, *apart_from)) for one in said)
    return theirs == ours and stored.get("own_presets") == presets.fingerprint(command.groups)


def _without(overrides: Sequence[str], keys: Sequence[str]) -> list[str]:
    """Return the overrides that set none of `keys`, sorted."""
    return sorted((text for text in overrides if not is_under(override_key(text), keys)), key=override_key)


def _name(command: Composed, presets: Presets, implied: Sequence[str] = ()) -> Path:
    """Return runs/DATA/METHOD-SEARCH, followed by whatever else differs from its default."""
    changes = {key: value for key, value in _changes(command, presets).items() if key not in ("data", "method")}
    usual = presets.compose(implied).groups if implied else {}
    for group in {"program", "space", "select", "recipe"}.intersection(map(override_key, command.overrides), usual):
        if usual[group] != command.groups[group] and usual[group] != presets.compose([]).groups[group]:
            changes[group] = command.groups[group]
    old_names = {new: old for old, new in RENAMED_KEYS.items()}  # so that both spellings find one folder
    corpus = {old_names.get(key, key): changes.pop(key) for key in list(changes) if key.startswith("data.")}
    data = f"{command.groups['data']}-{digest(corpus)}" if corpus else str(command.groups["data"])
    stem, tree = command.groups["method"], with_current_names(command.tree)
    if tree.get("init_from"):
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

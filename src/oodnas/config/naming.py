"""The folder of a run that is given no `out`. Its name follows from the command, which finds it again."""

import json
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path, PurePath

from oodnas.config.auto import ALWAYS_QUICK
from oodnas.config.presets import Composed
from oodnas.config.resuming import compare_commands
from oodnas.config.settings.keys import FREE_KEYS, REVISABLE_KEYS, Tree, is_under, override_key
from oodnas.errors import StorageError
from oodnas.progress import log
from oodnas.storage.files import fingerprint
from oodnas.storage.migrations import earlier_defaults, earlier_key
from oodnas.storage.run_folder import RunFolder

_LONGEST_NAME = 120
_LONGEST_VALUE = 24

RUNS = Path("runs")


def folder_name(stem: str | None, values: Mapping[str, object]) -> str:
    """Such as `ood-pdarts+seed-1`. It has no = or comma, so it can be passed to Hydra unquoted."""
    name = "+".join(filter(None, [stem, *(f"{key}-{_spell(value)}" for key, value in sorted(values.items()))]))
    name = re.sub(r"[^A-Za-z0-9_.+-]", "_", name)
    return name if len(name) <= _LONGEST_NAME else f"{name[: _LONGEST_NAME - 9]}+{fingerprint(name)[:8]}"


def _spell(value: object) -> str:
    text = value if isinstance(value, str) else json.dumps(value)
    if len(text) <= _LONGEST_VALUE and re.fullmatch(r"[A-Za-z0-9_.-]+", text):
        return text
    digest = fingerprint(value)[:8]
    return f"{PurePath(value).stem[:_LONGEST_VALUE]}-{digest}" if isinstance(value, str) else digest


def find_folder(command: Composed, implied: Sequence[str]) -> Path:
    """Return the folder that this command has made before, or else the one that it is to make.

    A name leaves out what equals the defaults, so an earlier release may have named the same run otherwise.
    `implied` are the groups that this command has as its defaults.
    """
    changes, shipped, usual = _changes(command), *(command.presets.compose(line).groups for line in ([], implied))
    for group in {"program", "space", "select", "recipe"}.intersection(command.keys):
        if usual[group] not in (command.groups[group], shipped[group]):
            changes[group] = command.groups[group]
    name, runs = _name(command, changes), _stored_runs(command)
    if found := [path for path, stored in runs.items() if _is_made_by(stored, command)]:
        return name if name in found else found[0]
    known_by_name = [path for path, stored in runs.items() if "command" not in stored]
    if known_by_name and (earlier := _earlier_name(command)) in known_by_name:
        return earlier
    revisable = [path for path, stored in runs.items() if _is_made_by(stored, command, REVISABLE_KEYS)]
    if revisable and not name.exists():
        log.info("This starts a new run. To revise %s instead, and keep its work, add out=%s", *[revisable[0]] * 2)
    return name


def _stored_runs(command: Composed) -> dict[Path, Tree]:
    """Return the config of each run under `runs/` that has the command's data preset."""
    data, runs = str(command.groups["data"]), {}
    folders = [folder for folder in RUNS.glob("*") if data in (folder.name, folder.name.rpartition("-")[0])]
    for path in sorted(path.parent for folder in folders for path in folder.glob("[!.]*/config.yaml")):
        with suppress(StorageError):
            runs[path] = RunFolder(path).read_config() or {}
    return runs


def _is_made_by(stored: Tree, command: Composed, apart_from: Sequence[str] = ()) -> bool:
    """Return whether this command, with the user's presets as they are now, made the run and let it be named."""
    if "command" not in stored or "out" in map(override_key, stored["command"]):
        return False
    changed = map(override_key, set.union(*compare_commands(stored, command.overrides)))
    is_same = all(is_under(key, (*FREE_KEYS, *apart_from)) for key in changed)
    return is_same and stored.get("own_presets") == command.own_presets


def _earlier_name(command: Composed) -> Path:
    """Return the name that this command's run had before runs stored their commands."""
    added = [text for text in earlier_defaults(command.groups["experiment"]) if override_key(text) not in command.keys]
    then = command.presets.compose([*added, *command.overrides])
    changes = {key: value for key, value in _changes(then).items() if key not in map(override_key, added)}
    return _name(then, {earlier_key(key): value for key, value in changes.items()})


def _name(command: Composed, changes: Tree) -> Path:
    """Return runs/DATA/METHOD-SEARCH, followed by the other `changes` from the defaults."""
    changes = {key: value for key, value in changes.items() if key not in ("data", "method")}
    corpus = {key: changes.pop(key) for key in list(changes) if key.startswith("data.")}
    data = f"{command.groups['data']}-{fingerprint(corpus)[:8]}" if corpus else str(command.groups["data"])
    stem, tree = command.groups["method"], command.tree
    if tree["init_from"]:
        stem = "fine_tuned"
    elif tree["architecture"] is None and tree["method"]["strategy"] == "differentiable":
        stem = f"{stem}-{changes.pop('search', command.groups['search'])}"
    return RUNS / data / folder_name(stem, changes)


def _changes(command: Composed) -> Tree:
    """Return the groups and values that differ from their defaults, or from what the experiment makes of those."""
    presets, experiment = command.presets, command.groups["experiment"]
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

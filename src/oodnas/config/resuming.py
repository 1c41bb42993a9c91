"""Resuming: a stored run continues with the values in its `config.yaml`, even if the defaults have changed.

Only the settings that the new command changes replace the stored ones. `config/recording.py` then allows the change,
as it allows more training steps, or refuses it.
"""

from collections.abc import Sequence
from typing import Any

from oodnas.config.presets import Composed, Presets
from oodnas.config.settings.keys import (
    FREE_KEYS,
    LOCATION_KEYS,
    REVISABLE_KEYS,
    SOURCE_KEYS,
    flatten,
    is_under,
    override_key,
    with_values,
)
from oodnas.errors import SettingsError

Tree = dict[str, Any]

_NEVER_FROM_THE_FOLDER = ("out", "device", "until", "plugins")  # a run folder must not load plugin code
_NOT_INHERITED = (*(key for key in FREE_KEYS if key != "train.steps"), "batching")  # a full command resets these
_MODEL_SIZES = ("model.width", "model.ffn", "model.heads", "model.layers")


def only_names_the_folder(overrides: Sequence[str]) -> bool:
    """Return whether the command sets only keys that a stored run may change, as `out=runs/a train.steps=900` does."""
    return all(is_under(override_key(text), (*FREE_KEYS, *REVISABLE_KEYS)) for text in overrides)


def stored_command_with(overrides: Sequence[str], stored: Tree) -> list[str]:
    """Return the stored command, with `overrides` replacing its overrides of the same keys."""
    replaced = [*_NEVER_FROM_THE_FOLDER, *map(override_key, overrides)]
    return [*(text for text in stored.get("command", ()) if not is_under(override_key(text), replaced)), *overrides]


def stored_tree_with(command: Composed, stored: Tree, presets: Presets) -> Tree:
    """Return all the stored settings, corpora included, updated with the values that `command` sets explicitly."""
    typed, usual_tests = list(map(override_key, command.overrides)), presets.compose([]).tree["data"]["tests"]
    kept = {
        key: value for key, value in flatten(stored).items() if not is_under(key, (*_NEVER_FROM_THE_FOLDER, *typed))
    }
    tree = with_values(command.tree, kept)
    names = (key.removeprefix("data.") for key in (*SOURCE_KEYS, "data.dictionary"))
    corpora = {name: stored["data"][name] for name in names}
    for name, test in command.tree["data"]["tests"].items():
        if name not in usual_tests or f"data.tests.{name}" in typed:
            corpora["tests"] = corpora["tests"] | {name: test}
    return tree | {"data": tree["data"] | corpora}


def values_to_keep(stored: Tree, command: Composed, presets: Presets) -> Tree:
    """Return the stored values that override the current defaults, by dotted key. `command` has a resolved scale."""
    if command.tree["scale"] != stored["scale"]:
        return {}
    if "command" not in stored:
        asked_for = _keys_naming_presets(command)
    elif stored.get("own_presets") != presets.fingerprint(command.groups):  # the user has edited a preset
        return {}
    else:
        try:
            asked_for = _keys_changed(stored, command, presets)
        except SettingsError:  # the stored command uses a preset that cannot be found now
            return {}
    typed = [key for key in map(override_key, command.overrides) if key not in command.groups]
    not_kept = (*_NOT_INHERITED, *LOCATION_KEYS, *typed, *asked_for)
    return {key: value for key, value in flatten(stored).items() if not is_under(key, not_kept)}


def _keys_changed(stored: Tree, command: Composed, presets: Presets) -> list[str]:
    """Return the keys in which the new command differs from the stored one, when both use the current presets."""

    def comparable(overrides: Sequence[str]) -> list[str]:
        own = [text for text in overrides if not is_under(override_key(text), (*_NOT_INHERITED, "scale"))]
        implied = [text for text in stored.get("implied", ()) if override_key(text) not in map(override_key, own)]
        has_row = "row" in map(override_key, own)  # a row sets the method and the search
        return [text for text in implied if not (has_row and text.startswith(("method=", "search=")))] + own

    lines = [comparable(overrides) for overrides in (stored["command"], command.overrides)]
    if sorted(lines[0]) == sorted(lines[1]):
        return []
    then, now = (flatten(presets.compose([*line, f"scale={stored['scale']}"]).tree) for line in lines)
    dropped = [key for key in map(override_key, set(lines[0]) - set(lines[1])) if key not in command.groups]
    return [*dropped, *(key for key in now if then.get(key) != now[key])]


def _keys_naming_presets(command: Composed) -> list[str]:
    """Return the keys that show which presets `command` chooses. Format 1 stored no command to compare with."""
    groups = [key for key in map(override_key, command.overrides) if key in command.groups]
    if command.groups["experiment"] != "best":  # in format 1, `best` had a different method and search
        groups += ["method", "search"]
    return [*(f"{group}.name" for group in groups), *_MODEL_SIZES * ("model" in groups)]

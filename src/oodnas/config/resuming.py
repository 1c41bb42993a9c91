"""A stored run goes on under the values in its own `config.yaml`, whatever the defaults have become.

Only what the present command asks for is laid over those values. The run then either allows that change, as it allows
more training steps, or refuses it.
"""

from collections.abc import Sequence
from typing import Any

from oodnas.config.presets import Composed, Presets
from oodnas.errors import SettingsError
from oodnas.settings import Settings
from oodnas.settings.keys import FREE_KEYS, LOCATION_KEYS, REVISABLE_KEYS, flatten, is_under, override_key, with_values

Tree = dict[str, Any]

_NEVER_FROM_THE_FOLDER = ("out", "device", "until", "plugins")  # plugins, because a folder must not run code
_OF_THIS_START = (*(key for key in FREE_KEYS if key != "train.steps"), "batching")  # a full command sets them anew
_MODEL_SIZES = ("model.width", "model.ffn", "model.heads", "model.layers")


def only_names_the_folder(overrides: Sequence[str]) -> bool:
    """Return whether a command leaves it to `out` to say which run it is, as `out=runs/a train.steps=900` does."""
    return all(is_under(override_key(text), (*FREE_KEYS, *REVISABLE_KEYS)) for text in overrides)


def stored_command_with(overrides: Sequence[str], stored: Tree) -> list[str]:
    """Return the command that made the run, with these overrides in place of its own."""
    replaced = [*_NEVER_FROM_THE_FOLDER, *map(override_key, overrides)]
    return [*(text for text in stored.get("command", ()) if not is_under(override_key(text), replaced)), *overrides]


def stored_tree_with(command: Composed, stored: Tree) -> Tree:
    """Return all the stored settings, corpora included, with those that `command` types."""
    typed = list(map(override_key, command.overrides))
    kept = (Settings.model_fields.keys() & stored.keys()).difference(_NEVER_FROM_THE_FOLDER)
    values = {key: value for key, value in flatten(command.tree).items() if is_under(key, typed)}
    tree = with_values(command.tree | {key: stored[key] for key in kept}, values)
    added = {name: test for name, test in command.tree["data"]["tests"].items() if f"data.tests.{name}" in typed}
    return tree | {"data": tree["data"] | {"tests": tree["data"]["tests"] | added}}


def values_to_keep(stored: Tree, command: Composed, presets: Presets) -> Tree:
    """Return the stored values that replace today's, by dotted key. `command` has its scale settled."""
    if command.tree["scale"] != stored["scale"]:
        return {}
    if "command" not in stored:
        asked_for = _keys_naming_presets(command)
    elif stored.get("own_presets") != presets.fingerprint(command.groups):  # the user has edited a preset
        return {}
    else:
        try:
            asked_for = _keys_changed(stored, command, presets)
        except SettingsError:  # the stored command needs a preset that this one lacks
            return {}
    typed = [key for key in map(override_key, command.overrides) if key not in command.groups]
    not_kept = (*_OF_THIS_START, *LOCATION_KEYS, *typed, *asked_for)
    return {key: value for key, value in flatten(stored).items() if not is_under(key, not_kept)}


def _keys_changed(stored: Tree, command: Composed, presets: Presets) -> list[str]:
    """Return the keys in which the present command differs from the stored one, when both are composed today."""

    def comparable(overrides: Sequence[str]) -> list[str]:
        own = [text for text in overrides if not is_under(override_key(text), (*_OF_THIS_START, "scale"))]
        implied = [text for text in stored.get("implied", ()) if override_key(text) not in map(override_key, own)]
        has_row = "row" in map(override_key, own)  # which chooses the method and the search
        return [text for text in implied if not (has_row and text.startswith(("method=", "search=")))] + own

    lines = [comparable(overrides) for overrides in (stored["command"], command.overrides)]
    if sorted(lines[0]) == sorted(lines[1]):
        return []
    then, now = (flatten(presets.compose([*line, f"scale={stored['scale']}"]).tree) for line in lines)
    dropped = [key for key in map(override_key, set(lines[0]) - set(lines[1])) if key not in command.groups]
    return [*dropped, *(key for key in now if then.get(key) != now[key])]


def _keys_naming_presets(command: Composed) -> list[str]:
    """Format 1 stored no command, so the presets that this one chooses are compared by their names."""
    groups = [key for key in map(override_key, command.overrides) if key in command.groups]
    if command.groups["experiment"] != "best":  # which had another method and search in that format
        groups += ["method", "search"]
    return [*(f"{group}.name" for group in groups), *_MODEL_SIZES * ("model" in groups)]

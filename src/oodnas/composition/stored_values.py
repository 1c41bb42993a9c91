"""A stored run goes on under the values that it stored, even where the defaults have changed since.

A value is kept only if the run took it from the defaults, and the present command leaves it to them again. So a
command that asks for something else is still refused.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from oodnas.composition.presets import Composed, Presets
from oodnas.errors import SettingsError
from oodnas.settings.aliases import RENAMED_KEYS
from oodnas.settings.keys import FREE_KEYS, LOCATION_KEYS, flatten, is_under, override_key
from oodnas.storage.migrations import upgrade_config

_NEVER_KEPT = (*(key for key in FREE_KEYS if key != "train.steps"), *LOCATION_KEYS, "batching")


def values_to_keep(stored: dict[str, Any], command: Composed, presets: Presets) -> dict[str, Any]:
    """Return the stored values that replace today's defaults, by dotted key. `command` has its scale settled."""
    if command.tree["scale"] != stored["scale"]:
        return {}
    asked_for = _keys_set(command.overrides, command)
    values = {key: value for key, value in flatten(stored).items() if not is_under(key, (*_NEVER_KEPT, *asked_for))}
    if "command" not in stored:
        return _those_that_were_defaults(values, command, presets)
    if stored.get("own_presets") != presets.fingerprint(command.groups):  # an edit of the user's is a new request
        return {}
    theirs, ours = (_groups_chosen(one, command) for one in (stored["command"], command.overrides))
    if (theirs ^ ours) - set(stored.get("implied", ())):
        return {}
    return {key: value for key, value in values.items() if not is_under(key, _keys_set(stored["command"], command))}


def _those_that_were_defaults(values: dict[str, Any], command: Composed, presets: Presets) -> dict[str, Any]:
    """Format 1 records no command, so the present one is composed again under the defaults of that time."""
    overrides = [override for override in command.overrides if not is_under(override_key(override), FREE_KEYS)]
    try:
        tree = replace(presets, of_format_1=True).compose(overrides).tree
    except SettingsError:  # it uses a setting that did not exist then
        return {}
    defaults = flatten(upgrade_config({"format": 1, **tree}))
    return {key: value for key, value in values.items() if defaults.get(key) == value or key == "space.include"}


def _keys_set(overrides: Sequence[str], command: Composed) -> list[str]:
    keys = [key for key in map(override_key, overrides) if key not in command.groups]
    return [RENAMED_KEYS.get(key, key) for key in keys]


def _groups_chosen(overrides: Sequence[str], command: Composed) -> set[str]:
    """The scale is left out, since `auto` may stand for the stored one."""
    return {override for override in overrides if override_key(override) in command.groups.keys() - {"scale"}}

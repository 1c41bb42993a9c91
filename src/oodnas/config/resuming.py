"""Resuming: a stored run continues with the values in its `config.yaml`, even if the defaults have changed.

Only the settings that the new command changes replace the stored ones. `config/recording.py` then allows the change,
as it allows more training steps, or refuses it.
"""

from collections.abc import Sequence

from oodnas.config.presets import Composed
from oodnas.config.settings.keys import FREE_KEYS, LOCATION_KEYS, Tree, flatten, is_under, override_key, with_values
from oodnas.storage.migrations import keys_naming_presets, stored_command

_NEVER_FROM_THE_FOLDER = ("out", "device", "until", "plugins")  # a run folder must not load plugin code
_NOT_INHERITED = (*(key for key in FREE_KEYS if key != "train.steps"), "batching")  # a full command resets these


def stored_tree(stored: Tree, command: Composed) -> Tree:
    """Return all the stored settings, corpora included, with the values that `command` sets explicitly."""
    replaced = (*_NEVER_FROM_THE_FOLDER, *command.keys)
    tree = with_values(command.tree, _without(stored, replaced))
    corpora = {name: stored["data"][name] for name in ("train", "valid", "test", "tests", "ood_valid", "dictionary")}
    usual = command.presets.compose([]).tree["data"]["tests"]
    for name, test in command.tree["data"]["tests"].items():
        if name not in usual or f"data.tests.{name}" in command.keys:
            corpora["tests"] = corpora["tests"] | {name: test}
    earlier = [text for text in stored_command(stored, ()) if not is_under(override_key(text), replaced)]
    return tree | {
        "data": tree["data"] | corpora,
        "command": [*earlier, *command.overrides],
        "own_presets": stored.get("own_presets"),
    }


def inherited_tree(stored: Tree, command: Composed, today: Tree) -> tuple[Tree, list[str]]:
    """Return the settings of a full command, which are `today` in a new run. Also list the values that differ."""
    own = {f"{group}={stored[group].get('name')}" for group in command.groups if isinstance(stored.get(group), dict)}
    dropped, added = compare_commands(stored, command.overrides)
    changed = set(map(override_key, dropped | (added - own))) - {"scale"}
    if changed & command.groups.keys() or any(stored.get(key) != today[key] for key in ("scale", "own_presets")):
        return today, []  # other presets may change any value
    typed = [key for key in command.keys if key not in command.groups]
    to_check = keys_naming_presets(stored, command.keys, command.groups)
    kept, new = _without(stored, (*_NOT_INHERITED, *LOCATION_KEYS, *typed, *changed, *to_check)), flatten(today)
    tree = with_values(today, kept)
    tests = tree["data"]["tests"].items()  # a test that its preset has gained since is not fetched
    tree["data"]["tests"] = {
        name: test for name, test in tests if name in stored["data"]["tests"] or is_under(f"data.tests.{name}", typed)
    }
    differing = [key for key, value in kept.items() if new.get(key, value) not in (value, "auto")]
    differing = [] if today["init_from"] else differing  # its sizes never were the defaults
    if tree["train"]["steps"] != stored["train"]["steps"]:  # these were fitted to the earlier number
        differing += [key for key in ("search.steps", "select.steps") if key in kept and new[key] == "auto"]
    return tree, [f"{key}={kept[key]}" for key in differing]


def compare_commands(stored: Tree, overrides: Sequence[str]) -> tuple[set[str], set[str]]:
    """Return the overrides that only the stored command has, and those that only the new one has."""
    then, now = (
        set({override_key(text): text for text in line}.values()).difference(stored.get("implied", ()))
        for line in (stored_command(stored, overrides), overrides)
    )
    return then - now, now - then


def _without(tree: Tree, keys: Sequence[str]) -> Tree:
    return {key: value for key, value in flatten(tree).items() if not is_under(key, keys)}

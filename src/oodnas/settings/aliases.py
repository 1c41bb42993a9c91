"""The names that keys and values had in 0.1. They keep working in commands, presets and stored runs."""

from typing import Any

RENAMED_KEYS = {"data.stand_in": "data.pseudo_ood", "method.architecture": "method.strategy"}
_RENAMED_VALUES = {"method.strategy": ("search", "differentiable"), "method.judge_on": ("stand_in", "pseudo_ood")}


def with_current_names(tree: dict[str, Any]) -> dict[str, Any]:
    """Return a copy of the settings tree without old names. An old key that is set wins over its successor."""
    tree = {key: dict(value) if isinstance(value, dict) else value for key, value in tree.items()}
    for old, new in RENAMED_KEYS.items():
        name, _, key = old.partition(".")
        if isinstance(section := tree.get(name), dict) and (value := section.pop(key, None)) is not None:
            section[new.partition(".")[2]] = value
    for dotted, (old, new) in _RENAMED_VALUES.items():
        name, _, key = dotted.partition(".")
        if isinstance(section := tree.get(name), dict) and section.get(key) == old:
            section[key] = new
    return tree

"""What a report calls each system: the words of its command that set it apart."""

from collections.abc import Sequence
from typing import Any

from oodnas.settings.keys import FREE_KEYS, SOURCE_KEYS, is_under, override_key

Tree = dict[str, Any]

_NAMES = ("experiment", "row", "method")  # groups whose option is a name by itself
_OF_CHOOSING = ("architecture", "init_from", "method.strategy", "search", "lambda_mmd", "select", "select.name")
_UNSPOKEN = ("seed", *FREE_KEYS, *SOURCE_KEYS)
_TELLING = ("data.name", "scale", "lambda_mmd", "model.width", "train.steps")  # tried first, to tell systems apart


def label_systems(systems: Sequence[tuple[Tree, Tree]]) -> list[str]:
    """Each system is given by its stored config, and by its settings under dotted keys. No two labels are alike."""
    commands = [_typed(config) for config, _ in systems]
    common = set.intersection(*map(set, commands))
    labels = []
    for command in commands:
        own = [text for text in command if text not in common]
        own = own or [text for text in command if override_key(text) in (*_NAMES, *_OF_CHOOSING)]
        labels.append(" ".join(map(_spell, own)) or "default")
    return _told_apart(labels, [settings for _, settings in systems])


def _typed(config: Tree) -> list[str]:
    """Return the overrides that can set a system apart, names first. A run of format 1 did not store its command."""
    origin = (
        f"architecture={config['architecture']}" if config["architecture"] else f"method={config['method']['name']}"
    )
    command = [text for text in config.get("command", [origin]) if not is_under(override_key(text), _UNSPOKEN)]
    return sorted(command, key=lambda text: override_key(text) not in _NAMES)


def _spell(override: str) -> str:
    return override.partition("=")[2] if override_key(override) in _NAMES else override


def _told_apart(labels: list[str], settings: list[Tree]) -> list[str]:
    """Where labels are the same, add a setting that differs."""
    longer = []
    for label, own in zip(labels, settings, strict=True):
        alike = [theirs for other, theirs in zip(labels, settings, strict=True) if other == label]
        keys = [key for theirs in alike for key in theirs if len({repr(one.get(key)) for one in alike}) > 1]
        key = min(keys, key=lambda key: not (key in _TELLING or key.endswith(".name")), default=None)
        shown = key and key.removesuffix(".name").replace("fingerprints.", "data.")
        longer.append(f"{label} {shown}={own.get(key)}" if key else label)
    return labels if longer == labels else _told_apart(longer, settings)

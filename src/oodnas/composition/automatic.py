"""Values that are `auto`. They are settled once the corpus or the starting model has been read."""

from typing import Any

from oodnas.composition.presets import Presets
from oodnas.settings.keys import AUTOMATIC_KEYS, flatten, with_values


def with_provisional_values(tree: dict[str, Any], presets: Presets, scale: str | None) -> dict[str, Any]:
    """Give each `auto` the scale's own value, so that the settings can be checked, and list it under `automatic`."""
    if not (automatic := [key for key, value in flatten(tree).items() if key in AUTOMATIC_KEYS and value == "auto"]):
        return tree
    own = flatten(presets.compose([f"scale={scale}", "experiment=paper"]).tree)
    return with_values(tree, {key: own[key] for key in automatic}) | {"automatic": automatic}

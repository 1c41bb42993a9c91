"""What `scale=auto` means, for the device and the corpus at hand."""

from typing import Any

from oodnas.composition.presets import Composed
from oodnas.plugins import load_plugins
from oodnas.progress import log
from oodnas.settings import Settings

ALWAYS_QUICK = ("demo", "toy")  # data presets
_THE_PAPERS = ("en_ig", "en_ha", "en_ga", "en_de", "en_fr", "en_cs")
_FEWEST_PAIRS = {"paper": 1_000_000, "small": 5_000, "quick": 0}


def choose_scale(command: Composed, tree: dict[str, Any]) -> str:
    """`command` and its `tree` are at `scale=quick`. A CPU stays there; a GPU gets what the corpus can fill."""
    if command.groups["data"] in ALWAYS_QUICK:
        return "quick"
    from oodnas.data.size import measure_corpora  # slow to import
    from oodnas.devices import device_type

    if device_type(str(command.tree["device"])) != "cuda":
        return "quick"
    largest = "paper" if command.groups["program"] == "paper" else "small"  # the paper's sizes take days
    if largest == "paper" and command.groups["data"] in _THE_PAPERS:
        return "paper"
    settings = Settings.parse(tree | {"out": ""})
    limited = any(override.startswith("data.max_pairs=") for override in command.overrides)
    load_plugins(settings.plugins)
    pairs, _ = measure_corpora(
        settings.data, min(_FEWEST_PAIRS[largest], (limited and settings.data.max_pairs) or 2**62)
    )
    scale = next(name for name, fewest in _FEWEST_PAIRS.items() if min(pairs, _FEWEST_PAIRS[largest]) >= fewest)
    log.info("scale=auto is %s for %s%s pairs on a GPU.", scale, "at least " * (scale == largest), f"{pairs:,}")
    return scale

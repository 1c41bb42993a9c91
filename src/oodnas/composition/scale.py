"""What `scale=auto` means, for the device and the corpus at hand."""

from itertools import chain, islice

from oodnas.composition.presets import Composed
from oodnas.plugins import load_plugins
from oodnas.progress import log
from oodnas.settings import Settings

ALWAYS_QUICK = ("demo", "toy")  # data presets
_THE_PAPERS = ("en_ig", "en_ha", "en_ga", "en_de", "en_fr", "en_cs")
_FEWEST_PAIRS = {"paper": 1_000_000, "small": 5_000, "quick": 0}


def choose_scale(command: Composed) -> str:
    """`command` has been composed with `scale=quick`. A CPU stays there; a GPU gets what the corpus can fill."""
    if command.groups["data"] in ALWAYS_QUICK:
        return "quick"
    from oodnas.devices import device_type  # imports torch

    if device_type(str(command.tree["device"])) != "cuda":
        return "quick"
    if command.groups["data"] in _THE_PAPERS:
        return "paper"
    settings = Settings.parse(command.tree | {"out": ""})
    limited = any(override.startswith("data.max_pairs=") for override in command.overrides)
    pairs = _count_pairs(settings, min(_FEWEST_PAIRS["paper"], (limited and settings.data.max_pairs) or 2**62))
    scale = next(name for name, fewest in _FEWEST_PAIRS.items() if pairs >= fewest)
    log.info("scale=auto is %s for %s%s pairs on a GPU.", scale, "at least " * (scale == "paper"), f"{pairs:,}")
    return scale


def _count_pairs(settings: Settings, most: int) -> int:
    from oodnas.data.prepare import TRAIN, open_corpus
    from oodnas.data.sources import is_available

    load_plugins(settings.plugins)
    corpora = (open_corpus(settings.data, source, TRAIN) for source in settings.data.train if is_available(source))
    return sum(1 for _ in islice(chain.from_iterable(corpus.raw_pairs() for corpus in corpora), most))

"""Selectors choose among a strategy's proposals. `select.name` names an entry of `SELECTORS`."""

from collections.abc import Callable

from oodnas.progress import log
from oodnas.registry import Registry
from oodnas.selectors.base import Selection, Selector
from oodnas.selectors.halving import Halving
from oodnas.selectors.shortlist import Shortlist
from oodnas.selectors.top import Top
from oodnas.settings import Settings

__all__ = ["SELECTORS", "Selection", "Selector", "build_selector"]

SELECTORS: Registry[Callable[[Settings], Selector]] = Registry(
    "selector", {"top": Top, "shortlist": Shortlist, "halving": Halving}
)


def build_selector(settings: Settings) -> Selector:
    """A run that asks for the plain Transformer gets it, whatever `select` says. So does one that fine-tunes."""
    selector = SELECTORS.find(settings.select.name, "select.name")(settings)
    if settings.init_from:
        return Top(settings)
    if (settings.architecture or settings.method.strategy) == "transformer" and not isinstance(selector, Top):
        log.info("There is no %s, as this run asks for the plain Transformer.", settings.select.name)
        return Top(settings)
    return selector

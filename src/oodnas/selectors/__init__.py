"""Selectors choose among a strategy's proposals. `select.name` names an entry of `SELECTORS`."""

from collections.abc import Callable

from oodnas.registry import Registry
from oodnas.selectors.base import Selection, Selector
from oodnas.selectors.halving import Halving
from oodnas.selectors.top import Top
from oodnas.settings import Settings

__all__ = ["SELECTORS", "Selection", "Selector", "build_selector"]

SELECTORS: Registry[Callable[[Settings], Selector]] = Registry("selector", {"top": Top, "halving": Halving})


def build_selector(settings: Settings) -> Selector:
    """A run that asks for the plain Transformer gets it, whatever `select` says. So does one that fine-tunes."""
    selector = SELECTORS.find(settings.select.name, "select.name")
    is_settled = settings.init_from or (settings.architecture or settings.method.strategy) == "transformer"
    return Top(settings) if is_settled else selector(settings)

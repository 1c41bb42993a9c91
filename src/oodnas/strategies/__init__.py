"""Strategies propose architectures. `method.strategy` names an entry of `STRATEGIES`."""

from collections.abc import Callable
from functools import partial

from oodnas.model.space import SearchSpace
from oodnas.registry import Registry
from oodnas.settings import Settings
from oodnas.strategies.base import Proposal, Strategy
from oodnas.strategies.differentiable import Differentiable
from oodnas.strategies.fixed import Fixed
from oodnas.strategies.random_draws import RandomDraws

__all__ = ["STRATEGIES", "Proposal", "Strategy", "build_strategy"]

STRATEGIES: Registry[Callable[[Settings, SearchSpace], Strategy]] = Registry(
    "strategy",
    {
        "differentiable": Differentiable,
        "random": RandomDraws,
        **{name: partial(Fixed, name=name) for name in ("transformer", "convolutional")},
    },
)


def build_strategy(settings: Settings, space: SearchSpace) -> Strategy:
    """A given `architecture` skips the method's strategy."""
    strategy = STRATEGIES.find(settings.method.strategy, "method.strategy")
    return strategy(settings, space) if settings.architecture is None else Fixed(settings, space, settings.architecture)

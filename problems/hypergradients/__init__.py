"""Ways to differentiate through a lower level. One joins them by an entry in `HYPERGRADIENTS`."""

from collections.abc import Callable

from oodnas.errors import SettingsError, suggest
from oodnas.problems.hypergradients.unrolling import FiniteDifference
from oodnas.problems.level import Hypergradient
from oodnas.settings import HypergradientSettings

HYPERGRADIENTS: dict[str, Callable[[HypergradientSettings], Hypergradient | None]] = {
    "darts": FiniteDifference,
    "first_order": lambda _: None,
}


def build_hypergradient(settings: HypergradientSettings) -> Hypergradient | None:
    if settings.name not in HYPERGRADIENTS:
        raise SettingsError(f"hypergradient: there is no '{settings.name}'. {suggest(settings.name, HYPERGRADIENTS)}")
    return HYPERGRADIENTS[settings.name](settings)

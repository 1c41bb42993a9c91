"""Ways to differentiate through a lower level. One joins them by an entry in `HYPERGRADIENTS`."""

from collections.abc import Callable

from oodnas.errors import SettingsError, suggest
from oodnas.problems.hypergradients.implicit import ConjugateGradient, NeumannSeries
from oodnas.problems.hypergradients.sama import Sama
from oodnas.problems.hypergradients.unrolling import Autograd, FiniteDifference
from oodnas.problems.hypergradients.unscaled import BettysDifference
from oodnas.problems.level import Hypergradient
from oodnas.settings import HypergradientSettings

HYPERGRADIENTS: dict[str, Callable[[HypergradientSettings], Hypergradient | None]] = {
    "darts": lambda settings: (BettysDifference if settings.variant == "betty" else FiniteDifference)(settings),
    "first_order": lambda _: None,
    "unrolled": Autograd,
    "sama": Sama,
    "neumann": NeumannSeries,
    "cg": ConjugateGradient,
}


def build_hypergradients(settings: HypergradientSettings) -> dict[str, Hypergradient | None]:
    """By the name of the lower level."""
    for level, name in settings.names().items():
        if name not in HYPERGRADIENTS:
            key = "name" if name == settings.name else level
            raise SettingsError(f"hypergradient.{key}: there is no '{name}'. {suggest(name, HYPERGRADIENTS)}")
    return {level: HYPERGRADIENTS[name](settings) for level, name in settings.names().items()}

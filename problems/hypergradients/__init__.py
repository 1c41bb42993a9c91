"""Ways to differentiate through a lower level. One joins them by an entry in `HYPERGRADIENTS`."""

from collections.abc import Callable

from oodnas.problems.hypergradients.implicit import ConjugateGradient, NeumannSeries
from oodnas.problems.hypergradients.sama import Sama
from oodnas.problems.hypergradients.unrolling import Autograd, FiniteDifference
from oodnas.problems.level import Hypergradient
from oodnas.registry import Registry
from oodnas.settings import HypergradientSettings

HYPERGRADIENTS: Registry[Callable[[HypergradientSettings], Hypergradient | None]] = Registry(
    "hypergradient",
    {
        "darts": FiniteDifference,
        "first_order": lambda _: None,
        "unrolled": Autograd,
        "sama": Sama,
        "neumann": NeumannSeries,
        "cg": ConjugateGradient,
    },
)


def build_hypergradients(settings: HypergradientSettings) -> dict[str, Hypergradient | None]:
    """Return each lower level's, by the level's name."""
    return {
        level: HYPERGRADIENTS.find(name, f"hypergradient.{'name' if name == settings.name else level}")(settings)
        for level, name in settings.names().items()
    }

"""What a search's settings make of its levels."""

from oodnas.problems.architecture import ArchitectureProblem, SharedPassArchitectureProblem
from oodnas.problems.hypergradients import build_hypergradients
from oodnas.problems.level import Hypergradient
from oodnas.problems.sampling import SampledArchitectureProblem, SampledWeightProblem
from oodnas.problems.weight import WeightProblem
from oodnas.settings import SearchSettings, Settings


def outer_levels(
    search: SearchSettings, has_level_two: bool = True
) -> tuple[type[WeightProblem], type[ArchitectureProblem]]:
    if search.paths:
        return SampledWeightProblem, SampledArchitectureProblem
    return WeightProblem, SharedPassArchitectureProblem if search.share_pass and has_level_two else ArchitectureProblem


def hypergradients(settings: Settings) -> dict[str, Hypergradient | None]:
    """A drawn path has no derivative for the architecture, so its levels are never differentiated through."""
    through = build_hypergradients(settings.hypergradient)
    return dict.fromkeys(through) if settings.search.paths else through

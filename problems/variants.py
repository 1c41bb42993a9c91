"""Which classes a search's settings take for levels I and III."""

from oodnas.problems.architecture import ArchitectureProblem, SharedPassArchitectureProblem
from oodnas.problems.sampling import SampledArchitectureProblem, SampledWeightProblem
from oodnas.problems.weight import WeightProblem
from oodnas.settings import SearchSettings


def outer_levels(
    search: SearchSettings, has_level_two: bool = True
) -> tuple[type[WeightProblem], type[ArchitectureProblem]]:
    if search.paths:
        return SampledWeightProblem, SampledArchitectureProblem
    return WeightProblem, SharedPassArchitectureProblem if search.share_pass and has_level_two else ArchitectureProblem

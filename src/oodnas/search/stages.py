"""The stages of a search: one for DARTS, and for P-DARTS several of growing depth."""

import math
from dataclasses import dataclass

from oodnas.config.settings import ModelSettings, SearchSettings
from oodnas.errors import SettingsError
from oodnas.model.architecture import is_node
from oodnas.model.space import SearchSpace


@dataclass(frozen=True)
class Stage:
    index: int
    model: ModelSettings
    steps: range  # numbered from 1, across all stages
    warmup_steps: int = 0  # the stage's first steps, in which only the weights are trained


def plan_stages(search: SearchSettings, model: ModelSettings, space: SearchSpace) -> list[Stage]:
    """Divide the search into stages of growing depth. A per-layer space keeps the final depth in every stage."""
    if all(len(names) == 1 for names in space.candidates.values()):
        raise SettingsError("space: it holds one architecture, so there is nothing to search. Exclude less.")
    count, smallest = search.stages, min(len(names) for key, names in space.candidates.items() if is_node(key))
    if search.prune and count > 1 and smallest - search.prune * (count - 1) < 2:
        raise SettingsError(
            f"search.prune: dropping {search.prune} of {smallest} operations {count - 1} times leaves the last stage "
            "nothing to choose between. Lower it, or search.stages."
        )
    growing = [math.ceil((search.layers or model.layers) * (index + 1) / count) for index in range(count)]
    shared = search.warmup_steps if search.keep_weights else 0  # then one warm-up precedes stages of equal length
    ends = [0, *(shared + (search.steps - shared) * done // count for done in range(1, count + 1))]
    return [
        Stage(
            index,
            model if space.per_layer else model.model_copy(update={"layers": depth}),
            range(ends[index] + 1, ends[index + 1] + 1),
            0 if index and search.keep_weights else search.warmup_steps,
        )
        for index, depth in enumerate(growing)
    ]

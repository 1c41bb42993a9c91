"""The stages of a search: one for DARTS, and for P-DARTS several of growing depth."""

import math
from dataclasses import dataclass

from oodnas.errors import SettingsError
from oodnas.model.architecture import search_space
from oodnas.settings import ModelSettings, SearchSettings


@dataclass(frozen=True)
class Stage:
    index: int
    model: ModelSettings
    steps: range  # numbered from 1, across all stages


def plan_stages(search: SearchSettings, model: ModelSettings) -> list[Stage]:
    smallest = min(map(len, search_space().values()))
    if smallest - search.prune * (search.stages - 1) < 2:
        raise SettingsError(
            f"search.prune: dropping {search.prune} of {smallest} operations {search.stages - 1} times leaves the "
            "last stage nothing to choose between. Lower it, or search.stages."
        )
    depth, count = search.layers or model.layers, search.stages
    return [
        Stage(
            index,
            model.model_copy(update={"layers": math.ceil(depth * (index + 1) / count)}),
            range(search.steps * index // count + 1, search.steps * (index + 1) // count + 1),
        )
        for index in range(count)
    ]

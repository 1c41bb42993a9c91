"""The typed, frozen form of the configuration. Defaults and their explanations live in `conf/`."""

from oodnas.settings.data import IN_DOMAIN, CleanSettings, DataSettings, Source, Wheel
from oodnas.settings.model import (
    ComputeSettings,
    DecodeSettings,
    ModelSettings,
    RecipeSettings,
    TrainSettings,
    WeightSchedule,
)
from oodnas.settings.run import Settings
from oodnas.settings.search import (
    HypergradientSettings,
    KernelSettings,
    MethodSettings,
    PerturbationSettings,
    SearchSettings,
    SelectSettings,
    SpaceSettings,
)

__all__ = [
    "IN_DOMAIN",
    "CleanSettings",
    "ComputeSettings",
    "DataSettings",
    "DecodeSettings",
    "HypergradientSettings",
    "KernelSettings",
    "MethodSettings",
    "ModelSettings",
    "PerturbationSettings",
    "RecipeSettings",
    "SearchSettings",
    "SelectSettings",
    "Settings",
    "Source",
    "SpaceSettings",
    "TrainSettings",
    "WeightSchedule",
    "Wheel",
]

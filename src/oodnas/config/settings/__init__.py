"""The typed, frozen form of the configuration. Defaults and their explanations live in `conf/`."""

from oodnas.config.settings.data import IN_DOMAIN, CleanSettings, DataSettings, Source, Wheel
from oodnas.config.settings.model import (
    ComputeSettings,
    DecodeSettings,
    ModelSettings,
    RecipeSettings,
    TrainSettings,
    WeightSchedule,
)
from oodnas.config.settings.run import Settings
from oodnas.config.settings.search import (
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

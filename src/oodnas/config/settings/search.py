"""The sections on how an architecture is searched for and chosen."""

from __future__ import annotations

from typing import Annotated, Literal, NamedTuple

from pydantic import Field, model_validator

from oodnas.config.settings.base import Count, FileName, Layers, Names, Natural, NonNegative, Positive, Section, Share
from oodnas.config.settings.model import WeightSchedule

Criterion = Literal["loss", "reliance", "chrf"]
HAND_MADE = ("transformer", "convolutional")  # the strategies that name one architecture


class Route(NamedTuple):
    """How a run comes by its architecture. Nothing else decides whether a run searches or chooses."""

    fixed: str | None  # the architecture's name or file, or the model that is fine-tuned
    searches: bool  # by a differentiable search, here or on `search_data`
    has_rivals: bool  # a proposal could be tried against the plain Transformer
    chooses: bool  # and a selector does try it

    @classmethod
    def of(cls, architecture: str | None, init_from: str | None, strategy: str, selector: str) -> Route:
        fixed = architecture or init_from or (strategy if strategy in HAND_MADE else None)
        has_rivals = not init_from and fixed != "transformer"
        return cls(fixed, not fixed and strategy == "differentiable", has_rivals, has_rivals and selector != "top")


class SpaceSettings(Section):
    name: FileName
    operations: tuple[str, ...]
    positions: tuple[str, ...]
    output_heads: tuple[str, ...]
    offers: tuple[str, ...]
    per_layer: bool
    include: Names
    exclude: Names
    even_start: bool = False
    budget: Positive | None = None
    budget_on: Literal["parameters", "decoding"] = "parameters"


class SearchSettings(WeightSchedule):
    name: str
    stages: Layers
    layers: Layers | None
    prune: Natural
    warmup_steps: Natural
    keep_weights: bool = False
    use_recipe: bool
    paths: Annotated[Count, Field(ge=2, le=1000)] | None = None
    architecture_lr: Positive
    architecture_decay: NonNegative

    @property
    def learning_steps(self) -> int:
        """The fewest steps that the architecture takes in a stage."""
        if self.keep_weights:
            return (self.steps - self.warmup_steps) // self.stages
        return self.steps // self.stages - self.warmup_steps

    @model_validator(mode="after")
    def _every_stage_has_a_step(self) -> SearchSettings:
        if self.steps < self.stages:
            raise ValueError(f"search.steps: {self.name} has {self.stages} stages, and each needs a step.")
        return self


class SelectSettings(Section):
    """How the architecture is chosen from the strategy's proposals."""

    name: FileName
    size: Annotated[Count, Field(le=1000)]
    heads: Count = 1
    also: tuple[str, ...]
    steps: Count
    rounds: Annotated[Count, Field(le=10)] | None = None
    judge_on: Literal["auto", "valid", "shifted", "ood_valid"] = "auto"
    judge_by: Criterion = "loss"


class MethodSettings(Section):
    name: FileName
    strategy: FileName
    draws: Annotated[Count, Field(le=1000)] | None
    shift: Literal["learned", "gaussian", "none"]
    distance: Literal["mmd", "centred_mmd", "l2", "none"]
    raises_loss: bool
    judge_on: Literal["train", "half", "ood_valid", "pseudo_ood"]
    trains_on_shift: bool


class HypergradientSettings(Section):
    name: str
    weights: str | None
    perturbation: str | None
    every: Count
    radius: Positive
    iterations: Annotated[Count, Field(le=1000)]
    damping: NonNegative
    neumann_step: Positive | None

    def names(self) -> dict[str, str]:
        """Return the choice for each lower level."""
        return {"weights": self.weights or self.name, "perturbation": self.perturbation or self.name}


class KernelSettings(Section):
    name: str
    bandwidths: Annotated[tuple[Positive, ...], Field(min_length=1)]
    median: bool


class PerturbationSettings(Section):
    name: Literal["token", "example"]
    lr: Positive
    init_std: Positive
    max_size: Positive | None
    noise_mean: float
    noise_std: Positive
    invented_words: Share = 0.0

"""All the settings of one run, and the rules that span its sections."""

from __future__ import annotations

from typing import Annotated, Literal

from pydantic import Field, model_validator

from oodnas.settings.base import Count, Natural, NonNegative, Positive, Section
from oodnas.settings.data import DataSettings
from oodnas.settings.model import ComputeSettings, DecodeSettings, ModelSettings, RecipeSettings, TrainSettings
from oodnas.settings.search import (
    HypergradientSettings,
    KernelSettings,
    MethodSettings,
    PerturbationSettings,
    SearchSettings,
    SelectSettings,
)


class Settings(Section):
    """One run."""

    scale: str
    seed: Annotated[Natural, Field(lt=2**32)]
    out: str
    device: str
    until: Literal["data", "search", "train"] | None
    architecture: str | None
    search_data: str | None
    lambda_mmd: NonNegative
    unroll_steps: Count
    checkpoint_every: Count
    checkpoint_minutes: Positive
    log_every: Count
    tensorboard: bool
    data: DataSettings
    model: ModelSettings
    method: MethodSettings
    search: SearchSettings
    hypergradient: HypergradientSettings
    kernel: KernelSettings
    perturbation: PerturbationSettings
    select: SelectSettings
    train: TrainSettings
    recipe: RecipeSettings
    decode: DecodeSettings
    compute: ComputeSettings

    @property
    def searches(self) -> bool:
        return self.architecture is None and self.method.architecture == "search"

    @property
    def runs_levels(self) -> bool:
        """Whether this run itself builds the multi-level program."""
        return (self.searches and not self.search_data) or self.method.trains_on_shift

    @property
    def shortlists(self) -> bool:
        """A run that asks for the plain Transformer gets it, whatever `select` says."""
        plain = (self.architecture or self.method.architecture) == "transformer"
        return self.select.name == "shortlist" and not plain

    @property
    def searches_on_stand_in(self) -> bool:
        return self.searches and self.runs_levels and self.method.judge_on == "stand_in"

    def with_stand_in(self) -> Settings:
        return self.model_copy(update={"data": self.data.model_copy(update={"stand_in": True})})

    @model_validator(mode="after")
    def _method_has_what_it_needs(self) -> Settings:
        method = self.method
        if method.trains_on_shift and method.shift != "learned":
            raise ValueError("method.trains_on_shift needs method.shift=learned.")
        if not self.runs_levels:
            return self
        if method.shift == "learned" and method.judge_on != "train":
            raise ValueError(
                "method.judge_on must be train where the shift is learned: levels II and III share a batch."
            )
        unlimited = "loss" if method.raises_loss else "distance" if method.distance == "l2" else None
        if method.shift == "learned" and unlimited and self.perturbation.max_size is None:
            raise ValueError(
                f"perturbation.max_size: method={method.name} maximises a {unlimited} that has no upper limit, so "
                "the perturbation needs a bound. Try 0.5."
            )
        if method.judge_on == "ood_valid" and self.data.ood_valid is None:
            raise ValueError(
                f"data.ood_valid: method={method.name} judges architectures on a real foreign corpus. "
                "Give one, or the name of a test."
            )
        shares = self.search.share_pass and self.searches and method.shift == "learned"
        if shares and set(self.hypergradient.names().values()) != {"first_order"}:
            raise ValueError(
                "search.share_pass: level III then has no pass of its own after level II's step, so there is no step "
                "to differentiate through. Add hypergradient=first_order."
            )
        if self.hypergradient.variant == "betty" and "darts" not in self.hypergradient.names().values():
            raise ValueError("hypergradient.variant=betty is an option of darts, which no level here uses.")
        return self

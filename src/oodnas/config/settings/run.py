"""All the settings of one run, and the rules that span its sections."""

from __future__ import annotations

from typing import Annotated, Any, Literal

from pydantic import Field, model_validator

from oodnas.config.settings.base import Count, Names, Natural, NonNegative, Positive, Section
from oodnas.config.settings.data import BackTranslationSettings, DataSettings, DistillationSettings
from oodnas.config.settings.keys import with_values
from oodnas.config.settings.model import ComputeSettings, DecodeSettings, ModelSettings, RecipeSettings, TrainSettings
from oodnas.config.settings.search import (
    HypergradientSettings,
    KernelSettings,
    MethodSettings,
    PerturbationSettings,
    Route,
    SearchSettings,
    SelectSettings,
    SpaceSettings,
)


class Settings(Section):
    """One run."""

    command: tuple[str, ...] = ()  # the overrides that these settings were composed from
    own_presets: str | None = None  # a fingerprint of the user's preset files that took part
    automatic: tuple[str, ...] = Field((), exclude=True)  # keys that are `auto`, and hold provisional values
    plugins: Names
    scale: str
    seed: Annotated[Natural, Field(lt=2**32)]
    out: str
    device: str
    until: Literal["data", "search", "train"] | None
    architecture: str | None
    init_from: str | None = None
    search_data: str | None
    lambda_mmd: NonNegative
    effort: Annotated[Positive, Field(le=1000)] = 1.0
    unroll_steps: Annotated[Count, Field(le=1000)]
    batching: Literal["auto", "ragged", "bucketed"]
    checkpoint_every: Count
    checkpoint_minutes: Positive
    log_every: Count
    tensorboard: bool
    data: DataSettings
    model: ModelSettings
    space: SpaceSettings
    method: MethodSettings
    search: SearchSettings
    hypergradient: HypergradientSettings
    kernel: KernelSettings
    perturbation: PerturbationSettings
    select: SelectSettings
    train: TrainSettings
    recipe: RecipeSettings
    back_translation: BackTranslationSettings = BackTranslationSettings()
    distillation: DistillationSettings = DistillationSettings()
    decode: DecodeSettings
    compute: ComputeSettings

    @property
    def route(self) -> Route:
        return Route.of(self.architecture, self.init_from, self.method.strategy, self.select.name)

    @property
    def searches(self) -> bool:
        return self.route.searches

    @property
    def tunes_pretrained(self) -> bool:
        """Whether `init_from` is a transformers model. Once settled, one of ours has given the run its architecture."""
        return bool(self.init_from) and not self.architecture

    @property
    def runs_levels(self) -> bool:
        """Whether this run itself builds the multi-level program."""
        return (self.searches and not self.search_data) or self.method.trains_on_shift

    @property
    def learns_from_ood_valid(self) -> bool:
        searches_on_it = self.searches and self.runs_levels and self.method.judge_on == "ood_valid"
        return searches_on_it or self.selects_on_ood_valid

    @property
    def selects_on_ood_valid(self) -> bool:
        """Whether halving judges on `data.ood_valid`. With `auto` it does, unless that corpus is also a test set."""
        data, select = self.data, self.select
        is_spare = data.ood_valid is not None and data.ood_valid not in data.tests.values()
        wanted = select.judge_on == "ood_valid" or (select.judge_on == "auto" and is_spare)
        return wanted and select.name == "halving" and select.judge_by != "chrf"

    def with_values(self, values: dict[str, Any]) -> Settings:
        """Return a validated copy with these dotted keys set. They no longer count as `auto`."""
        automatic = [key for key in self.automatic if key not in values]
        return Settings.parse(with_values(self.model_dump(), values) | {"automatic": automatic})

    @model_validator(mode="after")
    def _back_translation_has_what_it_needs(self) -> Settings:
        text, model = self.back_translation.text, self.back_translation.model
        if model and not text:
            raise ValueError("back_translation.model: there is nothing to translate. Set back_translation.text.")
        if text and self.init_from and not model:
            raise ValueError(
                "back_translation.model: a fine-tuning run cannot train a reverse model from its few pairs. Train one "
                "with data.src and data.tgt exchanged, and name it here."
            )
        return self

    @model_validator(mode="after")
    def _warm_up_ends(self) -> Settings:
        search = self.search
        if search.learning_steps < 1 and "search.steps" not in self.automatic:
            raise ValueError(
                f"search.warmup_steps ({search.warmup_steps}) leaves the architecture no step in some stage of the "
                f"search's {search.steps}. Lower it, or raise search.steps."
            )
        return self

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
        if method.shift == "learned" and self.perturbation.name == "example" and self.perturbation.invented_words:
            raise ValueError(
                "perturbation.invented_words: a sentence that changes in every epoch cannot keep a vector of its own. "
                "Use perturbation=token."
            )
        if method.judge_on == "ood_valid" and self.data.ood_valid is None:
            raise ValueError(
                f"data.ood_valid: method={method.name} judges architectures on a real out-of-domain corpus. "
                "Give one, or the name of a test."
            )
        return self

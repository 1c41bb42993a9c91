"""The typed, frozen settings of a run, and the rules that span their sections.

`conf/` holds the defaults and explains them. `data.py` has the sections that describe corpora.
"""

from __future__ import annotations

from typing import Annotated, Any, Literal, NamedTuple

from pydantic import Field, model_validator

from oodnas.config import MAX_BEAM
from oodnas.config.settings.base import Count, FileName, Names, Natural, NonNegative, Positive, Rate, Section, Share
from oodnas.config.settings.data import IN_DOMAIN as IN_DOMAIN
from oodnas.config.settings.data import BackTranslationSettings, DistillationSettings
from oodnas.config.settings.data import CleanSettings as CleanSettings
from oodnas.config.settings.data import DataSettings as DataSettings
from oodnas.config.settings.data import Source as Source
from oodnas.config.settings.data import Wheel as Wheel
from oodnas.config.settings.keys import VARIED_KEYS, with_values

Layers = Annotated[Count, Field(le=256)]
Criterion = Literal["loss", "reliance", "chrf"]
HAND_MADE = ("transformer", "convolutional")  # the strategies that name one architecture


class ModelSettings(Section):
    width: Annotated[Count, Field(le=16_384)]
    ffn: Annotated[Count, Field(le=65_536)]
    heads: Count
    layers: Layers
    dropout: Rate
    norm: Literal["before", "after"]

    def fewest_parameters(self, has_ffn: bool = True) -> int:
        """Return a lower bound on the parameter count without building a model: the fixed attention and one FFN."""
        return 12 * self.layers * self.width**2 + has_ffn * 2 * self.width * self.ffn

    @model_validator(mode="after")
    def _heads_divide_width(self) -> ModelSettings:
        if self.width % self.heads:
            raise ValueError(f"model.width ({self.width}) must be a multiple of model.heads ({self.heads}).")
        return self


class WeightSchedule(Section):
    """How a model's weights are optimised, in the search and in retraining."""

    steps: Count
    batch_tokens: Count
    optimizer: Literal["adam", "muon"] = "adam"
    weight_decay: NonNegative = 0.0
    lr: Positive | None
    lr_warmup: Natural
    lr_decay: Literal["inverse_sqrt", "linear", "none"]
    label_smoothing: Rate
    clip_norm: Positive | None


class TrainSettings(WeightSchedule):
    validate_every: Count
    patience: Count | None
    average: Count
    keep_start: Rate = 0.0
    freeze_unseen: bool = False


class RecipeSettings(Section):
    """The training techniques that help on out-of-domain text."""

    name: FileName
    copying_start: bool
    invented_words: Share
    slots: Share = 0.0
    pool_size: Count = 2**17


class ImitationSettings(Section):
    """How held-out text is made as hard as another domain, for level II and for halving."""

    unknown_words: Share = 0.0
    lexicon_share: Annotated[Share, Field(ge=0.1)] = 1.0

    @property
    def is_on(self) -> bool:
        return self != ImitationSettings()


class DecodeSettings(Section):
    beam: Annotated[Count, Field(le=MAX_BEAM)]
    length_penalty: Annotated[NonNegative, Field(le=10)]
    repeat_penalty: Annotated[NonNegative, Field(le=1e9)]
    real_text: bool = True  # not stored in a model: only a run can turn it off, for its own scores


class ComputeSettings(Section):
    """How the arithmetic is carried out. None of it changes what is computed."""

    precision: Literal["auto", "fp32", "bf16"]
    pass_tokens: Count | None
    checkpointing: bool
    tf32: bool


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
    settings: Names = ()

    @model_validator(mode="after")
    def _settings_can_vary(self) -> SpaceSettings:
        if wrong := sorted(set(self.settings) - VARIED_KEYS.keys()):
            raise ValueError(f"space.settings: {wrong[0]} cannot be varied. Choose from {', '.join(VARIED_KEYS)}.")
        return self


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
    lr_warmup: Natural | None = None
    rounds: Annotated[Count, Field(le=10)] | None = None
    pairs: Count = 1000
    judge_on: Literal["auto", "valid", "shifted", "ood_valid"] = "auto"
    judge_by: Criterion = "loss"


class MethodSettings(Section):
    name: FileName
    strategy: FileName
    draws: Annotated[Count, Field(le=1000)] | None
    shift: Literal["learned", "gaussian", "none"]
    distance: FileName
    raises_loss: bool
    judge_on: Literal["train", "half", "valid", "ood_valid", "pseudo_ood"]
    trains_on_shift: bool
    program: FileName | None = None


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
    name: FileName
    lr: Positive
    init_std: Positive
    max_size: Positive | None
    noise_mean: float
    noise_std: Positive
    invented_words: Share = 0.0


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
    imitation: ImitationSettings = ImitationSettings()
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
        """Whether trials are judged on `data.ood_valid`. With `auto` they are, unless that corpus is also a test."""
        data, select = self.data, self.select
        is_spare = data.ood_valid is not None and data.ood_valid not in data.tests.values()
        wanted = select.judge_on == "ood_valid" or (select.judge_on == "auto" and is_spare)
        return wanted and select.name != "top" and select.judge_by != "chrf"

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
        unlimited = "loss" if method.raises_loss else "distance" if method.distance == "l2" else None
        if method.shift == "learned" and unlimited and self.perturbation.max_size is None:
            raise ValueError(
                f"perturbation.max_size: method={method.name} maximises a {unlimited} that has no upper limit, so "
                "the perturbation needs a bound. Try 0.5."
            )
        changes = self.perturbation.invented_words, self.imitation.unknown_words
        if method.shift == "learned" and self.perturbation.name == "example" and any(changes):
            key = "perturbation.invented_words" if changes[0] else "imitation.unknown_words"
            raise ValueError(
                f"{key}: a sentence that changes in every epoch cannot keep a vector of its own. Set it to 0, or use "
                "perturbation=token."
            )
        if method.judge_on == "ood_valid" and self.data.ood_valid is None:
            raise ValueError(
                f"data.ood_valid: method={method.name} judges architectures on a real out-of-domain corpus. "
                "Give one, or the name of a test."
            )
        return self

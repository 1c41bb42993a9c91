"""The settings of a model: its sizes, training, recipe, decoding and numerical precision."""

from __future__ import annotations

from typing import Annotated, Literal

from pydantic import Field, model_validator

from oodnas.config.limits import MAX_BEAM
from oodnas.config.settings.base import Count, FileName, Layers, Natural, NonNegative, Positive, Rate, Section, Share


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

"""The sections on a model: its sizes, its training, its decoding and its arithmetic."""

from __future__ import annotations

from typing import Literal

from pydantic import model_validator

from oodnas.settings.base import Count, FileName, Natural, NonNegative, Positive, Rate, Section, Share


class ModelSettings(Section):
    width: Count
    ffn: Count
    heads: Count
    layers: Count
    dropout: Rate
    norm: Literal["before", "after"]

    @model_validator(mode="after")
    def _heads_divide_width(self) -> ModelSettings:
        if self.width % self.heads:
            raise ValueError(f"model.width ({self.width}) must be a multiple of model.heads ({self.heads}).")
        return self


class WeightSchedule(Section):
    """How a model's weights are optimised, in the search and in retraining."""

    steps: Count
    batch_tokens: Count
    lr: Positive | None
    lr_warmup: Natural
    lr_decay: Literal["inverse_sqrt", "linear", "none"]
    label_smoothing: Rate
    clip_norm: Positive | None


class TrainSettings(WeightSchedule):
    validate_every: Count
    patience: Count | None
    average: Count


class RecipeSettings(Section):
    """What training does for the sake of out-of-domain text."""

    name: FileName
    copying_start: bool
    invented_words: Share


class DecodeSettings(Section):
    beam: Count
    length_penalty: NonNegative
    repeat_penalty: NonNegative


class ComputeSettings(Section):
    """How the arithmetic is carried out. None of it changes what is computed."""

    precision: Literal["auto", "fp32", "bf16"]
    pass_tokens: Count | None
    checkpointing: bool
    compile: bool
    tf32: bool

"""Settling all that a command leaves open, from the starting model, the corpus and the machine."""

from typing import Any

import torch

from oodnas.pipeline.machine import settle_auto
from oodnas.pipeline.plan import make_plan
from oodnas.pipeline.sizing import fit_to_corpus
from oodnas.pipeline.start_model import carry_over
from oodnas.settings import Settings


def settle(settings: Settings, device: torch.device, stored: dict[str, Any] | None) -> Settings:
    settings = carry_over(settings)
    if settings.automatic:
        make_plan(settings)  # so that bad settings are refused before the corpus is read
        settings = fit_to_corpus(settings)
    return settle_auto(settings, device, stored)

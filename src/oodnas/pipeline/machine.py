"""Fitting a run to the machine that it is on."""

import gc
from collections.abc import Callable
from dataclasses import replace
from typing import Any, TypeVar

import torch

from oodnas.errors import is_gpu_full
from oodnas.model.precision import fastest_precision
from oodnas.phases.job import Job
from oodnas.progress import log
from oodnas.settings import Settings

Result = TypeVar("Result")

_FEWEST_TOKENS = 128  # in a pass; below that, it is the model and not its activations that does not fit


def settle_auto(settings: Settings, device: torch.device, stored: dict[str, Any] | None = None) -> Settings:
    """Replace `auto` in `compute.precision` and `batching`. A stored run keeps what it began with."""
    precision: str = settings.compute.precision
    batching = settings.batching
    if precision == "auto" and stored:
        precision = stored["compute"]["precision"]
        if precision == "auto" and device.type == "cpu":  # as 0.1 stored it, and as it meant it there
            precision = "fp32"
    if precision == "auto":
        precision = fastest_precision(device, settings.model.width)
    if batching == "auto":
        plans_for_each_shape = device.type == "cuda" or precision == "bf16"
        batching = stored["batching"] if stored else "bucketed" if plans_for_each_shape else "ragged"
    compute = settings.compute.model_copy(update={"precision": precision})
    return settings.model_copy(update={"compute": compute, "batching": batching})


def within_memory(stage: Callable[[Job], Result], job: Job, batch_tokens: int) -> tuple[Result, Job]:
    """Run a resumable stage. Whenever the GPU's memory runs out, halve `compute.pass_tokens` and resume it.

    Also return the job that it ended with, so that the next stage starts from a value that fits.
    """
    while True:
        tokens = min(job.settings.compute.pass_tokens or batch_tokens, batch_tokens) // 2
        try:
            return stage(job), job
        except RuntimeError as error:
            if not is_gpu_full(error) or tokens < _FEWEST_TOKENS:
                raise
        gc.collect()
        torch.cuda.empty_cache()
        log.warning("The GPU is out of memory. Going on from the last checkpoint with compute.pass_tokens=%d.", tokens)
        compute = job.settings.compute.model_copy(update={"pass_tokens": tokens})
        job = replace(job, settings=job.settings.model_copy(update={"compute": compute}))

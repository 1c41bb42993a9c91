"""Applying a gradient: clipping it, and skipping it if it is not finite."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from oodnas.training.guard import StepGuard
from oodnas.training.passes import Vector


def set_rate(optimizer: torch.optim.Optimizer, rate: float) -> None:
    for group in optimizer.param_groups:
        group["lr"] = rate


def guarded_update(
    optimizer: torch.optim.Optimizer,
    variables: Vector,
    loss: Tensor,
    guard: StepGuard,
    clip_norm: float | None = None,
    step: Callable[[], object] | None = None,
) -> None:
    """Update `variables` from their `grad`, by the optimiser's own step or by `step`."""
    norm = nn.utils.get_total_norm([v.grad for v in variables if v.grad is not None], foreach=True)
    if clip_norm:
        nn.utils.clip_grads_with_norm_(variables, clip_norm, norm, foreach=True)
    non_finite = guard.screen(optimizer, loss, norm)
    if optimizer.defaults.get("fused") or not non_finite:  # only the second test waits for the device
        (step or optimizer.step)()

"""When a pass may use bf16 and fused kernels, and when it must not."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from typing import Any

import torch
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel

from oodnas.model import cpu

_NARROWEST_FOR_BF16 = 128  # on a CPU, a narrower model's products are too small to repay the casts

exact = ContextVar("exact", default=False)
second_order = ContextVar("second_order", default=False)


def full_precision() -> AbstractContextManager[None]:
    """Compute in fp32. The offset of a finite difference is below what bf16 can resolve."""
    return switched_on(exact)


@contextmanager
def twice_differentiable() -> Iterator[None]:
    """Compute attention, matrix products and the loss in their plain forms: fused kernels have no second derivative."""
    with full_precision(), switched_on(second_order), sdpa_kernel(SDPBackend.MATH):
        yield


def fastest_precision(device: torch.device, width: int) -> str:
    """Return what `compute.precision=auto` means for a model of this width."""
    if device.type == "cuda":
        return "bf16" if torch.cuda.get_device_capability(device) >= (8, 0) else "fp32"
    return "bf16" if cpu.has_bf16_instructions() and width >= _NARROWEST_FOR_BF16 else "fp32"


def autocast(precision: str, device: torch.device, width: int) -> AbstractContextManager[Any]:
    precision = fastest_precision(device, width) if precision == "auto" else precision
    if precision != "bf16" or exact.get():
        return nullcontext()
    # A pass uses each weight once. Inside a caller's own autocast, cached casts would outlive the weights' update.
    return torch.autocast(device.type, torch.bfloat16, cache_enabled=False)


def compute_dtype(x: Tensor) -> torch.dtype:
    """Return the dtype in which a product with `x` would be computed."""
    kind = x.device.type
    return torch.get_autocast_dtype(kind) if kind != "meta" and torch.is_autocast_enabled(kind) else x.dtype


@contextmanager
def switched_on(variable: ContextVar[bool]) -> Iterator[None]:
    token = variable.set(True)
    try:
        yield
    finally:
        variable.reset(token)

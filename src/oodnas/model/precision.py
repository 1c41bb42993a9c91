"""When a pass may use bf16, compiled code and fused kernels, and when it must not."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from typing import Any

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel

exact = ContextVar("exact", default=False)
second_order = ContextVar("second_order", default=False)


@contextmanager
def _switched_on(variable: ContextVar[bool]) -> Iterator[None]:
    token = variable.set(True)
    try:
        yield
    finally:
        variable.reset(token)


@contextmanager
def full_precision() -> Iterator[None]:
    """For finite differences, whose offset is below what bf16 and cuDNN's TF32 can resolve."""
    allowed, torch.backends.cudnn.allow_tf32 = torch.backends.cudnn.allow_tf32, False
    try:
        with _switched_on(exact):
            yield
    finally:
        torch.backends.cudnn.allow_tf32 = allowed


@contextmanager
def twice_differentiable() -> Iterator[None]:
    """Compute attention and the loss in their plain forms: the fused ones have no second derivative."""
    with full_precision(), _switched_on(second_order), sdpa_kernel(SDPBackend.MATH):
        yield


def autocast(precision: str, device: torch.device) -> AbstractContextManager[Any]:
    if precision == "auto":
        precision = "bf16" if device.type == "cuda" and torch.cuda.get_device_capability(device) >= (8, 0) else "fp32"
    return torch.autocast(device.type, torch.bfloat16) if precision == "bf16" and not exact.get() else nullcontext()

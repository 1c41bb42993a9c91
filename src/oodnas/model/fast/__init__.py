"""Faster ways to compute what the model defines. Each gives its plain form's result, up to rounding."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

import torch

_enabled = ContextVar("fast_paths", default=True)


def enabled() -> bool:
    return torch.compiler.is_dynamo_compiling() or _enabled.get()  # Dynamo cannot trace a context variable


def is_launch_bound(x: torch.Tensor) -> bool:
    """Return whether fewer, wider kernels are worth the extra copies. A compiler does its own fusing."""
    return x.is_cuda and not torch.compiler.is_compiling()


@contextmanager
def disabled() -> Iterator[None]:
    """Compute everything in its plain form, which is what tests and benchmarks compare the fast paths with."""
    token = _enabled.set(False)
    try:
        yield
    finally:
        _enabled.reset(token)

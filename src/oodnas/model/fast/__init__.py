"""Faster ways to compute what the model defines. Each gives its plain form's result, up to rounding."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_enabled = ContextVar("fast_paths", default=True)


def enabled() -> bool:
    return _enabled.get()


@contextmanager
def disabled() -> Iterator[None]:
    """Compute everything in its plain form, which is what tests and benchmarks compare the fast paths with."""
    token = _enabled.set(False)
    try:
        yield
    finally:
        _enabled.reset(token)

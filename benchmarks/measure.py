"""Timing, and the machine's own speed to set it against."""

import math
import statistics
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial
from multiprocessing import get_context
from typing import Any

import torch

from oodnas.model.cpu import cpu_name, has_bf16_instructions, instruction_sets
from oodnas.model.devices import tune_allocator


@dataclass(frozen=True)
class Figure:
    name: str
    value: float
    detail: str
    at_least: float | None = None
    at_most: float | None = None

    @property
    def target(self) -> str | None:
        return f">= {self.at_least}" if self.at_least else f"<= {self.at_most}" if self.at_most else None

    @property
    def met(self) -> bool | None:
        return None if not self.target else (self.at_least or 0) <= self.value <= (self.at_most or math.inf)


def seconds_of(function: Callable[[], object]) -> float:
    wait = torch.cuda.synchronize if torch.cuda.is_initialized() else lambda: None
    wait()
    started = time.perf_counter()
    function()
    wait()
    return time.perf_counter() - started


def seconds_in_turn(functions: list[Callable[[], object]], rounds: int, warmup: int = 1) -> list[float]:
    """Each one's median. They take turns, so that a machine whose speed drifts slows them alike."""
    times = [[seconds_of(function) for function in functions] for _ in range(warmup + rounds)]
    return [statistics.median(column) for column in zip(*times[warmup:], strict=True)]


def in_new_process(function: Callable[..., Any], *arguments: Any) -> Any:
    """So that its peak memory is its own."""
    with ProcessPoolExecutor(1, get_context("spawn"), tune_allocator) as pool:
        return pool.submit(function, *arguments).result()


def fastest_product() -> tuple[str, float]:
    """Return the fastest way to multiply 4096 x 512 by 512 x 2048 here, and its FLOP a second at its best."""
    left, right = torch.randn(4096, 512), torch.randn(2048, 512)
    routes = {"fp32": lambda: left @ right.T}
    if hasattr(torch.ops.mkldnn, "_linear_pointwise"):
        routes["oneDNN fp32"] = lambda: torch.ops.mkldnn._linear_pointwise(left, right, None, "none", [], "")
    if has_bf16_instructions():
        routes["bf16"] = partial(torch.mm, left.bfloat16(), right.bfloat16().T)
    seconds = {name: min(seconds_of(route) for _ in range(15)) for name, route in routes.items()}
    best = min(seconds, key=seconds.__getitem__)
    return best, 2 * 4096 * 512 * 2048 / seconds[best]


def machine() -> str:
    sets = " ".join(instruction_sets()) or "unknown instructions"
    return f"{cpu_name()} ({sets}), {torch.get_num_threads()} threads, torch {torch.__version__}"

"""Timing, and the machine's own speed to set it against."""

import math
import platform
import re
import statistics
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import torch

from oodnas.devices import tune_allocator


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


def peak_memory() -> int:
    """The most bytes that this process has had resident. Linux only."""
    return 1024 * int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0])


def matrix_products(count: int, **options: Any) -> tuple[Callable[[], object], float]:
    """The yardstick: `count` products of 4096 x 512 by 512 x 2048, and their FLOP."""
    left, right = torch.randn(4096, 512, **options), torch.randn(512, 2048, **options)
    product = left @ right
    return lambda: [torch.mm(left, right, out=product) for _ in range(count)], count * 2 * 4096 * 512 * 2048


def processor() -> str:
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    return next((line.split(": ")[1] for line in lines if line.startswith("model name")), platform.machine())


def machine() -> str:
    return f"{processor()}, {torch.get_num_threads()} threads, torch {torch.__version__}"

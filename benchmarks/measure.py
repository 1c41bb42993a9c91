"""Timing, and the machine's own speed to set it against."""

import platform
import re
import statistics
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import torch

from oodnas.devices import keep_freed_memory


def seconds_per_call(function: Callable[[], object], calls: int, warmup: int = 1) -> float:
    """The median."""
    for _ in range(warmup):
        function()
    times = []
    for _ in range(calls):
        started = time.perf_counter()
        function()
        times.append(time.perf_counter() - started)
    return statistics.median(times)


def in_new_process(function: Callable[..., Any], *arguments: Any) -> Any:
    """So that its peak memory is its own."""
    with ProcessPoolExecutor(1, get_context("spawn"), keep_freed_memory) as pool:
        return pool.submit(function, *arguments).result()


def peak_memory() -> int:
    """The most bytes that this process has had resident. Linux only."""
    return 1024 * int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0])


def matrix_rate() -> float:
    """FLOP/s of an fp32 product of 4096 x 512 by 512 x 2048."""
    left, right, product = torch.randn(4096, 512), torch.randn(512, 2048), torch.empty(4096, 2048)
    return 2 * 4096 * 512 * 2048 / seconds_per_call(lambda: torch.mm(left, right, out=product), 15, warmup=3)


def machine() -> str:
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    name = next((line.split(": ")[1] for line in lines if line.startswith("model name")), platform.machine())
    return f"{name}, {torch.get_num_threads()} threads, torch {torch.__version__}"

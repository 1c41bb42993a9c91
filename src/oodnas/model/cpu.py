"""Detecting the CPU's instruction sets, and sharing its cores with other programs."""

import os
import platform
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path

import torch

_TASKS = Path("/proc/self/task")
_PERIOD = 0.1  # seconds
_CROWDED = 0.1  # seconds per second spent waiting for a core, above which the machine is busy
_CALM_PERIODS = 5  # quiet periods before the threads may spin again
_PARALLEL_SIZE = 2**16  # a tensor size at which torch runs an operation in parallel


@cache
def _cpu_info() -> dict[str, str]:
    """Return /proc/cpuinfo's entries for the first core. Outside Linux there are none, and portable code is used."""
    path = Path("/proc/cpuinfo")
    lines = path.read_text().partition("\n\n")[0].splitlines() if path.exists() else []
    return {key.strip(): value.strip() for key, _, value in (line.partition(":") for line in lines)}


def cpu_name() -> str:
    return _cpu_info().get("model name", platform.machine())


def instruction_sets() -> list[str]:
    """Return those of the CPU's vector instructions that decide how fast it multiplies matrices."""
    flags = _cpu_info().get("flags", "").split()
    return [name for name in ("avx2", "avx512f", "avx512_bf16", "amx_bf16") if name in flags]


@cache
def has_bf16_instructions() -> bool:
    return torch.backends.mkldnn.is_available() and any(name.endswith("bf16") for name in instruction_sets())


@cache
def prefers_onednn() -> bool:
    """Return whether oneDNN has wider fp32 kernels than torch's default, MKL, which uses AVX-512 only on Intel."""
    return "avx512f" in instruction_sets() and _cpu_info().get("vendor_id") != "GenuineIntel"


@contextmanager
def sharing_the_cores() -> Iterator[None]:
    """Give way to other programs that want the cores.

    An OpenMP thread that waits for its peers spins for milliseconds. That is fastest on an idle machine, but on a busy
    one the spinning keeps the awaited thread off the core. GNU's runtime, which torch uses on Linux, spins only briefly
    if it manages more threads than there are CPUs. So while our threads are waiting for cores, we start extra idle
    threads. The working threads stay the same, and so do the results.
    """
    if torch.get_num_threads() == 1 or not _TASKS.is_dir():
        yield
        return
    done = threading.Event()
    watcher = threading.Thread(target=_watch, args=(done, torch.get_num_threads()), daemon=True)
    watcher.start()
    try:
        yield
    finally:
        done.set()
        watcher.join()


def _watch(done: threading.Event, threads: int) -> None:
    queued, checked, calm = _seconds_queued(), time.monotonic(), _CALM_PERIODS
    with ExitStack() as idle_threads:
        while not done.wait(_PERIOD):
            (queued, before), (checked, last) = (_seconds_queued(), queued), (time.monotonic(), checked)
            crowded = queued - before > _CROWDED * (checked - last)
            if crowded and calm >= _CALM_PERIODS:
                idle_threads.enter_context(_more_threads_than_cpus(threads))
            calm = 0 if crowded else calm + 1
            if calm == _CALM_PERIODS:
                idle_threads.close()


def _seconds_queued() -> float:
    """Return how long this process's threads have been ready to run and have had no core."""
    total = 0
    for task in _TASKS.iterdir():
        with suppress(OSError):  # the thread has ended, or the kernel keeps no such count
            total += int((task / "schedstat").read_text().split()[1])
    return total / 1e9


@contextmanager
def _more_threads_than_cpus(threads: int) -> Iterator[None]:
    """Keep idle OpenMP threads alive. Any thread that runs a parallel operation keeps `threads - 1` until it ends."""
    released = threading.Event()

    def hold() -> None:
        torch.zeros(_PARALLEL_SIZE).add_(1)
        released.wait()

    missing = len(os.sched_getaffinity(0)) + 1 - threads
    holders = [threading.Thread(target=hold, daemon=True) for _ in range(-(-missing // (threads - 1)))]
    for holder in holders:
        holder.start()
    try:
        yield
    finally:
        released.set()
        for holder in holders:
            holder.join()

"""Dealing a machine's cores and GPUs among the jobs of a sweep that run on it side by side."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import Any

import loky
from filelock import FileLock, Timeout

from oodnas.settings import Settings


def jobs_at_once(launcher: Any, jobs: int) -> int:
    """Return how many of a sweep's `jobs` share this machine. Slurm deals out its own cores and GPUs."""
    kind = launcher._target_.rpartition(".")[2]
    if kind == "JoblibLauncher":
        asked = launcher.n_jobs or 1
        return int(min(jobs, asked if asked > 0 else max(1, loky.cpu_count() + 1 + asked)))
    return jobs if kind == "LocalLauncher" else 1


@contextmanager
def own_share(settings: Settings, at_once: int, launch_folder: Path) -> Iterator[Settings]:
    """Take this job's share of the threads, and yield its settings with a GPU of its own, if there are enough."""
    if at_once == 1:
        yield settings
        return
    import torch

    from oodnas.devices import device_type

    share = max(1, loky.cpu_count(only_physical_cores=True) // at_once)
    torch.set_num_threads(min(share, torch.get_num_threads()) if "OMP_NUM_THREADS" in os.environ else share)
    with _first_free_slot(launch_folder) as slot:
        if settings.device in ("auto", "cuda") and device_type(settings.device) == "cuda" and torch.cuda.device_count():
            settings = settings.model_copy(update={"device": f"cuda:{slot % torch.cuda.device_count()}"})
        yield settings


@contextmanager
def _first_free_slot(folder: Path) -> Iterator[int]:
    """A job's number would not do: jobs end in any order, and two could then meet on one GPU."""
    for slot in count():
        lock = FileLock(folder / f".slot-{slot}", timeout=0)
        try:
            lock.acquire()
        except Timeout:
            continue
        try:
            yield slot
        finally:
            lock.release()
        return

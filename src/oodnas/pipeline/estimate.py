"""Estimating each phase's time, memory and disk on this machine, from a few timed steps. Nothing is stored."""

import gc
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import groupby

import psutil
import torch
from torch.utils._pytree import tree_leaves

from oodnas.corpora.prepared import PreparedData
from oodnas.phases.forecast import Work
from oodnas.storage.checkpoints import Checkpoints
from oodnas.training.trainer import Learner

_SECONDS = 45  # for all the timed steps together
_FIRST_FLOP = 2e11  # the most FLOPs in the first timed step on a CPU
_MOST_STEPS = 8  # the most timings at one batch size


@dataclass(frozen=True)
class Estimate:
    work: Work
    repeats: int  # halving does the same work for several candidates
    parameters: int
    seconds: float  # of all its steps, without validation
    memory: float  # the peak in bytes: of the GPU, or else of the process
    disk: int
    timed_tokens: int  # the largest batch timed; if it is not a full one, time and memory are extrapolated


@dataclass(frozen=True)
class _Sample:
    tokens: int
    seconds: float
    memory: int
    state_bytes: int


def estimate(work: list[Work], data: PreparedData, device: torch.device) -> list[Estimate]:
    stretches = [(one, len(list(same))) for one, same in groupby(work)]
    return [_estimate(one, repeats, data, device, _SECONDS / len(stretches)) for one, repeats in stretches]


def _estimate(work: Work, repeats: int, data: PreparedData, device: torch.device, budget: float) -> Estimate:
    """Time `work`. If a full batch would take too long, time growing batches and extrapolate from the last two."""
    blueprint, started = work.blueprint, time.perf_counter()
    parameters, tokens = blueprint.count_parameters(len(data.tokenizer)), blueprint.schedule.batch_tokens
    size = tokens if device.type == "cuda" else max(32, int(_FIRST_FLOP / (2 * blueprint.passes * parameters)))
    samples = [_sample(work, tokens if 4 * size >= tokens else size, data, device, budget / 2)]
    while (last := samples[-1]).tokens < tokens:
        if len(samples) > 1 and time.perf_counter() - started + 4 * last.seconds > budget:
            break
        samples.append(_sample(work, min(4 * last.tokens, tokens), data, device, 0))
    seconds, memory = last.seconds, float(last.memory)
    if last.tokens < tokens:
        before = samples[-2]
        reach = (tokens - last.tokens) / (last.tokens - before.tokens)
        seconds += reach * max(last.seconds - before.seconds, 0)
        if not blueprint.settings.compute.pass_tokens or blueprint.settings.compute.pass_tokens > last.tokens:
            memory += reach * max(last.memory - before.memory, 0)
    snapshots = 0 if work.phase == "search" else blueprint.settings.train.average + 1  # and the model itself
    kept = Checkpoints.KEPT * last.state_bytes + 4 * parameters * snapshots
    disk = repeats * kept + last.state_bytes  # every candidate's files stay until one is chosen
    return Estimate(work, repeats, parameters, seconds * len(work.steps) * repeats, memory, disk, last.tokens)


def _sample(work: Work, tokens: int, data: PreparedData, device: torch.device, budget: float) -> _Sample:
    settings = work.blueprint.settings
    batches = {key: getattr(settings, key).model_copy(update={"batch_tokens": tokens}) for key in ("search", "train")}
    gc.collect()
    learner = replace(work.blueprint, settings=settings.model_copy(update=batches)).build(data, device)
    # The indirect gradient is computed once in this many steps.
    steps = settings.hypergradient.every if work.phase == "search" else 1
    with _peak_memory(device) as peak:
        times = [_time(learner, steps)]
        while len(times) <= _MOST_STEPS and steps * (sum(times) + times[-1]) < budget:
            times.append(_time(learner, steps))
    warm = times[1:] or times
    state = sum(leaf.nbytes for leaf in tree_leaves(learner.state_dict()) if isinstance(leaf, torch.Tensor))
    return _Sample(tokens, sum(warm) / len(warm), peak[0], state)


def _time(learner: Learner, steps: int) -> float:
    started = time.perf_counter()
    for _ in range(steps):
        learner.step()
    if learner.model.device.type == "cuda":
        torch.cuda.synchronize()
    return (time.perf_counter() - started) / steps


@contextmanager
def _peak_memory(device: torch.device) -> Iterator[list[int]]:
    """Yield a one-element list, which holds the peak memory in bytes once the block ends."""
    peak, done, process = [0], threading.Event(), psutil.Process()
    if device.type == "cuda":
        torch.cuda.reset_peak_memory_stats()
        yield peak
        peak[0] = torch.cuda.max_memory_allocated()
        return

    def watch() -> None:
        while not peak[0] or not done.wait(0.02):
            peak[0] = max(peak[0], process.memory_info().rss)

    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    try:
        yield peak
    finally:
        done.set()
        watcher.join()

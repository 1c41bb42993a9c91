"""A run on several processes. The leader runs the pipeline and writes all files; the others only share its steps."""

import gc
import logging
import os
import signal
import sys
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import torch
from torch.utils._pytree import tree_map_only

from oodnas.config.settings import DataSettings
from oodnas.data.prepare import prepare
from oodnas.data.prepared import PreparedData
from oodnas.errors import DataError, explain
from oodnas.model import distributed
from oodnas.model.devices import (
    RandomState,
    choose_device,
    get_random_state,
    running_on,
    set_random_state,
    tune_allocator,
)
from oodnas.plugins import load_plugins
from oodnas.progress import log
from oodnas.storage.checkpoints import StateDict
from oodnas.storage.interrupts import SIGNALS
from oodnas.training.blueprints import Blueprint
from oodnas.training.trainer import Learner


def lead_or_follow(run: Callable[[], None]) -> None:
    distributed.join()
    try:
        _follow() if distributed.rank() else run()
    finally:
        with _exiting_on_failure():
            if not distributed.rank():
                distributed.broadcast(None)
            distributed.barrier()
        distributed.leave()


@contextmanager
def leading(blueprint: Blueprint, learner: Learner, data: PreparedData) -> Iterator[Callable[[], None]]:
    """Send a copy of `learner` to every process, and yield a function that steps all the copies."""
    if distributed.world_size() == 1:
        yield learner.step
        return

    def step() -> None:
        with _exiting_on_failure():
            distributed.broadcast(True)
            learner.step()

    with _exiting_on_failure():
        # A pickled GPU tensor would be restored on the leader's GPU.
        state = tree_map_only(torch.Tensor, torch.Tensor.cpu, learner.state_dict())
        random_state = get_random_state(learner.model.device)
        distributed.broadcast((blueprint, data.settings, data.fingerprints, data.derivations, state, random_state))
        distributed.barrier()
    try:
        yield step
    finally:
        with _exiting_on_failure():
            distributed.broadcast(False)


def _follow() -> None:
    for number in SIGNALS:  # the leader decides when to stop, and saves first
        signal.signal(number, signal.SIG_IGN)
    log.setLevel(logging.ERROR)
    with _exiting_on_failure():
        while order := distributed.broadcast():
            _join_phase(*order)
            del order
            gc.collect()


def _join_phase(
    blueprint: Blueprint,
    wanted: DataSettings,
    expected: dict[str, str],
    derivations: Sequence[Callable[[PreparedData], PreparedData]],
    state: StateDict,
    random_state: RandomState,
) -> None:
    settings = blueprint.settings
    load_plugins(settings.plugins)
    tune_allocator(lean=settings.compute.checkpointing)
    device, data = choose_device(settings.device), prepare(wanted, quiet=True)
    if not data.fingerprints.items() <= expected.items():
        raise DataError("The data here differs from the first worker's. Give every machine the same files.")
    for derive in derivations:
        data = derive(data)
    with running_on(device, settings.compute.tf32):
        learner = blueprint.build(data.reserving_ood_valid() if settings.learns_from_ood_valid else data, device)
        learner.load_state_dict(state)
        set_random_state(random_state, device)
        distributed.barrier()
        while distributed.broadcast():
            learner.step()


@contextmanager
def _exiting_on_failure() -> Iterator[None]:
    """Exit at once on any failure. The other processes would wait for this one, but they notice when it exits."""
    try:
        yield
    except BaseException as error:
        lost = isinstance(error, RuntimeError) and any(word in str(error) for word in ("gloo", "Connection", "NCCL"))
        cause = f"another worker has gone, or cannot be reached: {error}" if lost else explain(error)
        print(f"Error in worker {distributed.rank()}: {cause or traceback.format_exc()}", file=sys.stderr, flush=True)
        os._exit(1)

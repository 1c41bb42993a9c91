"""Choosing a device, and the random state that goes with it."""

import ctypes
import os
import platform
from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor

from oodnas import distributed
from oodnas.errors import SettingsError

RandomState = dict[str, Tensor]


def choose_device(name: str) -> torch.device:
    """`auto` is a CUDA GPU where there is one, and the CPU elsewhere."""
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    if name.startswith("cuda:") and int(os.environ.get("LOCAL_WORLD_SIZE", 1)) > 1:
        raise SettingsError(f"device: every process would take {name}. Use cuda, and choose with CUDA_VISIBLE_DEVICES.")
    if name == "cuda" and distributed.world_size() > 1:
        name = f"cuda:{os.environ.get('LOCAL_RANK', 0)}"
    kind, _, index = name.partition(":")
    if name != "cpu" and not (kind == "cuda" and (name == kind or index.isdecimal())):
        raise SettingsError(f"device: '{name}' is not a device. Use auto, cpu, cuda or cuda:N.")
    if kind == "cuda" and int(index or 0) >= torch.cuda.device_count():
        raise SettingsError(
            f"device: '{name}' was asked for, but torch {torch.__version__} sees "
            f"{torch.cuda.device_count()} CUDA GPUs. Use cpu, or install a CUDA build of torch."
        )
    return torch.device(name)


@contextmanager
def running_on(device: torch.device) -> Iterator[None]:
    """Set torch's options for work on `device`, and put them back afterwards."""
    if device.type != "cuda":
        yield
        return
    cudnn_attention = torch.backends.cuda.cudnn_sdp_enabled()
    torch.backends.cuda.enable_cudnn_sdp(False)  # it plans anew for each shape
    try:
        with torch.cuda.device(device), torch.random.fork_rng([device]):
            yield
    finally:
        torch.backends.cuda.enable_cudnn_sdp(cudnn_attention)


@contextmanager
def torch_defaults() -> Iterator[None]:
    """Work with gradients on, in fp32 and on a random state of our own, whatever a calling program has set."""
    dtype = torch.get_default_dtype()
    torch.set_default_dtype(torch.float32)
    try:
        with torch.random.fork_rng(devices=[]), torch.inference_mode(False), torch.enable_grad():
            yield
    finally:
        torch.set_default_dtype(dtype)


def tune_allocator(lean: bool = False) -> None:
    """Have glibc reuse small blocks, where it would hand them back and fault every page in again each step.

    Large ones would leave holes in the heap, so they are mapped, in huge pages where torch has not yet allocated
    anything. `lean` maps smaller ones too, which is slower. Only entry points call this, since it
    changes the whole process.
    """
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold = -1, -3
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(trim_threshold, 2**30)
        mallopt(mmap_threshold, 2**20 if lean else 2**23)
        os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")


def describe_device(device: torch.device) -> str:
    name = torch.cuda.get_device_name(device) if device.type == "cuda" else f"CPU, {torch.get_num_threads()} threads"
    return name if distributed.world_size() == 1 else f"{distributed.world_size()} x {name}"


def set_seed(seed: int, device: torch.device) -> None:
    """Seed the CPU's generator, and that of `device` if it is the current GPU. Other GPUs are left alone."""
    torch.default_generator.manual_seed(seed)
    if device.type == "cuda":
        torch.cuda.manual_seed(seed)


def get_random_state(device: torch.device) -> RandomState:
    state = {"cpu": torch.get_rng_state()}
    if device.type == "cuda":
        state["cuda"] = torch.cuda.get_rng_state(device)
    return state


def set_random_state(state: RandomState, device: torch.device) -> None:
    torch.set_rng_state(state["cpu"])
    if device.type == "cuda" and "cuda" in state:
        torch.cuda.set_rng_state(state["cuda"], device)


@contextmanager
def replaying(state: RandomState, device: torch.device) -> Iterator[None]:
    """Draw the same random numbers as from `state`, and leave the live sequence untouched."""
    live = get_random_state(device)
    set_random_state(state, device)
    try:
        yield
    finally:
        set_random_state(live, device)


@contextmanager
def seeded(seed: int, device: torch.device) -> Iterator[None]:
    """Draw from `seed` for a while, and leave the live sequence untouched."""
    with replaying(get_random_state(device), device):
        set_seed(seed, device)
        yield

"""Choosing a device, setting torch's options for it, and handling its random state."""

import ctypes
import os
import platform
import shutil
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, cast

import torch
from torch import Tensor

from oodnas.errors import SettingsError
from oodnas.model import distributed
from oodnas.model.cpu import sharing_the_cores
from oodnas.progress import log

RandomState = dict[str, Tensor]

_OR_THE_CPU = "To run on the CPU, use device=cpu or --device cpu."


def device_type(name: str) -> str:
    """`auto` is a CUDA GPU where there is one, and the CPU elsewhere."""
    return name.partition(":")[0] if name != "auto" else "cuda" if torch.cuda.is_available() else "cpu"


def choose_device(name: str) -> torch.device:
    """Return the device that the setting names, once it is known to work."""
    if name == "auto" or name.startswith("cuda"):
        _refuse_unreachable_gpu(name)
    name = device_type(name) if name == "auto" else name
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
    if kind == "cuda":
        _try_a_kernel(torch.device(name))
    return torch.device(name)


def _refuse_unreachable_gpu(name: str) -> None:
    """Refuse a GPU that torch can see but its CUDA cannot start on. Warn if a CPU-only torch wastes a GPU."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        if torch.cuda.is_available():
            return
    if torch.cuda.device_count():
        cause = f" ({str(caught[0].message).partition('.')[0]})" if caught else ""
        raise SettingsError(
            f"device: there is a GPU, but CUDA {torch.version.cuda} of torch {torch.__version__} cannot start{cause}. "
            f"Update the NVIDIA driver, or install a torch built for the CUDA that nvidia-smi shows. {_OR_THE_CPU}"
        )
    hidden = os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1")
    if name == "auto" and torch.version.cuda is None and not hidden and shutil.which("nvidia-smi"):
        log.warning(
            "This machine has NVIDIA's driver, but torch %s is for CPUs only, so no GPU is used.", torch.__version__
        )


def _try_a_kernel(device: torch.device) -> None:
    try:
        torch.ones(1, device=device).add_(1).item()
    except RuntimeError as error:
        cure = "Check with nvidia-smi that it is free and that its driver works."
        if "kernel image" in str(error):
            major, minor = torch.cuda.get_device_capability(device)
            cure = (
                f"It has compute capability {major}.{minor}, and this build is for "
                f"{', '.join(torch.cuda.get_arch_list())}. Install one for it: an older card needs a CUDA 12.6 build."
            )
        cause = str(error).partition("\n")[0]
        raise SettingsError(
            f"device: torch {torch.__version__} cannot use {device} ({cause}). {cure} {_OR_THE_CPU}"
        ) from error


@contextmanager
def running_on(device: torch.device, tf32: bool = False) -> Iterator[None]:
    """Set torch's options for work on `device`, and put them back afterwards."""
    if device.type != "cuda":
        with sharing_the_cores():
            yield
        return
    attention = torch.backends.cuda.cudnn_sdp_enabled()
    torch.backends.cuda.enable_cudnn_sdp(False)  # cuDNN builds a new plan for each shape
    try:
        with allowing_tf32(tf32), torch.cuda.device(device), torch.random.fork_rng([device]):
            yield
    finally:
        torch.backends.cuda.enable_cudnn_sdp(attention)


@contextmanager
def allowing_tf32(allowed: bool) -> Iterator[None]:
    """Allow or forbid TF32. Use torch 2.9's new switches if present: once they are set, reading the old ones fails."""
    matmul, cudnn = torch.backends.cuda.matmul, cast(Any, torch.backends.cudnn)
    is_new = hasattr(torch.backends, "fp32_precision")
    owners = (matmul, cudnn.conv, cudnn.rnn) if is_new else (matmul, cudnn)
    switch, value = ("fp32_precision", "tf32" if allowed else "ieee") if is_new else ("allow_tf32", allowed)
    earlier = [getattr(owner, switch) for owner in owners]
    try:
        for owner in owners:
            setattr(owner, switch, value)
        yield
    finally:
        for owner, own in zip(owners, earlier, strict=True):
            setattr(owner, switch, own)


@contextmanager
def torch_defaults() -> Iterator[None]:
    """Work with gradients on, in fp32 and on a random state of our own, whatever a calling program has set."""
    dtype = torch.get_default_dtype()
    torch.set_default_dtype(torch.float32)
    try:
        with ExitStack() as stack:
            for context in (torch.random.fork_rng(devices=[]), torch.inference_mode(False), torch.enable_grad()):
                stack.enter_context(context)
            for kind in filter(torch.is_autocast_enabled, ("cpu", "cuda")):
                stack.enter_context(torch.autocast(kind, enabled=False))
            yield
    finally:
        torch.set_default_dtype(dtype)


def tune_allocator(lean: bool = False) -> None:
    """Make glibc reuse small blocks. By default it returns them to the system, and page-faults them in every step.

    Large blocks would fragment the heap, so they are mmapped, in huge pages if torch has not yet allocated anything.
    `lean` mmaps smaller blocks too, which is slower. Only entry points call this, since it affects the whole process.
    """
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold = -1, -3
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(trim_threshold, 2**30)
        mallopt(mmap_threshold, 2**20 if lean else 2**23)
        os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")
    for name in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):
        os.environ.setdefault(name, "256")  # oneDNN keeps buffers for each shape, and the offers make many shapes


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
    """Temporarily draw random numbers from `state`, then restore the previous random state."""
    live = get_random_state(device)
    set_random_state(state, device)
    try:
        yield
    finally:
        set_random_state(live, device)


@contextmanager
def seeded(seed: int, device: torch.device) -> Iterator[None]:
    """Temporarily draw random numbers from `seed`, then restore the previous random state."""
    with replaying(get_random_state(device), device):
        set_seed(seed, device)
        yield

"""Communication between torchrun's processes. Without torchrun there is one process, and no overhead."""

from datetime import timedelta
from functools import cache
from typing import Any

import torch
from torch import Tensor
from torch import distributed as dist

_LONGEST_WAIT = timedelta(days=7)  # for rank 0 to prepare data or evaluate; a dead peer is noticed at once

_joined = False  # tracked here, because a calling program may have a process group of its own


def join() -> None:
    """Join torchrun's process group. Messages travel by gloo, on the host, so that they never stall a GPU."""
    global _joined
    dist.init_process_group("gloo", timeout=_LONGEST_WAIT)
    _group("gloo")
    _joined = True


def leave() -> None:
    global _joined
    dist.destroy_process_group()
    _group.cache_clear()
    _joined = False


def world_size() -> int:
    return dist.get_world_size() if _joined else 1


def rank() -> int:
    return dist.get_rank() if _joined else 0


def barrier() -> None:
    dist.barrier(_group("gloo"))


def broadcast(message: Any = None) -> Any:
    """Return the message of rank 0. Every process must call this."""
    box = [message]
    dist.broadcast_object_list(box, 0, _group("gloo"), device=torch.device("cpu"))
    return box[0]


@cache
def _group(backend: str) -> Any:
    """Return a group of our own, which `leave` can free.

    Parts of torch that Betty imports keep the default group alive. If it carried our messages, its threads could still
    be releasing a tensor as Python exits, which aborts the process.
    """
    return dist.new_group(backend=backend, timeout=_LONGEST_WAIT if backend == "gloo" else None)


def all_reduce_sum(tensors: list[Tensor]) -> list[Tensor]:
    """Return each tensor's sum over all processes, in one exchange."""
    if world_size() == 1:
        return tensors
    flat = torch.cat([tensor.reshape(-1) for tensor in tensors])
    dist.all_reduce(flat, group=_group("nccl" if flat.is_cuda else "gloo"))
    sums = flat.split([tensor.numel() for tensor in tensors])
    return [total.view_as(tensor) for total, tensor in zip(sums, tensors, strict=True)]

"""The processes that share a run under torchrun. Without it there is one, and everything here is free."""

from datetime import timedelta
from functools import cache
from typing import Any

import torch
from torch import Tensor, distributed
from torch._utils import _flatten_dense_tensors, _unflatten_dense_tensors

_LONGEST_WAIT = timedelta(days=7)  # for the leader to prepare data or evaluate; a dead peer is noticed at once


def join() -> None:
    """Messages always travel by gloo, on the host, so that they never stall a GPU."""
    distributed.init_process_group("gloo", timeout=_LONGEST_WAIT)


def size() -> int:
    return distributed.get_world_size() if distributed.is_available() and distributed.is_initialized() else 1


def rank() -> int:
    return distributed.get_rank() if size() > 1 else 0


def from_leader(message: Any = None) -> Any:
    """Every process calls this, and gets what the first passed."""
    box = [message]
    distributed.broadcast_object_list(box, 0, device=torch.device("cpu"))
    return box[0]


@cache
def _gpu_group() -> Any:
    return distributed.new_group(backend="nccl")


def total(tensors: list[Tensor]) -> list[Tensor]:
    """Each tensor's sum over all processes, in one exchange."""
    if size() == 1:
        return tensors
    flat = _flatten_dense_tensors(tensors)
    distributed.all_reduce(flat, group=_gpu_group() if flat.is_cuda else None)
    return list(_unflatten_dense_tensors(flat, tensors))

"""Kernels for MMD. One joins them by an entry in `KERNELS`."""

from collections.abc import Callable

import torch
from torch import Tensor

# From two sets of points, [m, width] and [n, width], and bandwidths, [k, 1, 1], to values: [k, m, n].
Kernel = Callable[[Tensor, Tensor, Tensor], Tensor]


def squared_distances(x: Tensor, y: Tensor) -> Tensor:
    return (x.square().sum(1)[:, None] + y.square().sum(1) - 2 * x @ y.T).clamp_min(0)


def rbf(x: Tensor, y: Tensor, bandwidth: Tensor) -> Tensor:
    return torch.exp(squared_distances(x, y) / (-2 * bandwidth**2))


KERNELS: dict[str, Kernel] = {"rbf": rbf}

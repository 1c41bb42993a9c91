"""Kernels for MMD. Register a new one in `KERNELS`."""

from collections.abc import Callable

import torch
from torch import Tensor

from oodnas.plugins import Registry

# From two sets of points, [m, width] and [n, width], and bandwidths, [k, 1, 1], to values: [k, m, n].
Kernel = Callable[[Tensor, Tensor, Tensor], Tensor]

_SMOOTHING = 1e-4


def squared_distances(x: Tensor, y: Tensor) -> Tensor:
    return (x.square().sum(1)[:, None] + y.square().sum(1) - 2 * x @ y.T).clamp_min(0)


def rbf(x: Tensor, y: Tensor, bandwidth: Tensor) -> Tensor:
    return torch.exp(squared_distances(x, y) / (-2 * bandwidth**2))


def laplacian(x: Tensor, y: Tensor, bandwidth: Tensor) -> Tensor:
    """The Laplacian kernel. The Euclidean distance is smoothed at zero, where it has no derivative."""
    return torch.exp(-(squared_distances(x, y) / bandwidth**2 + _SMOOTHING).sqrt())


def inverse_multiquadric(x: Tensor, y: Tensor, bandwidth: Tensor) -> Tensor:
    return (1 + squared_distances(x, y) / bandwidth**2).rsqrt()


def linear(x: Tensor, y: Tensor, bandwidth: Tensor) -> Tensor:
    """The linear kernel. Its MMD is the squared distance between the two means, which has no upper limit."""
    return x @ y.T / bandwidth**2


KERNELS: Registry[Kernel] = Registry(
    "kernel", {"rbf": rbf, "laplacian": laplacian, "imq": inverse_multiquadric, "linear": linear}
)

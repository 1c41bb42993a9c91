"""How far perturbed sentences lie from the clean ones. Plugins add to `DISTANCES` and `KERNELS`."""

from collections.abc import Callable

import torch
from torch import Tensor

from oodnas.config.settings import KernelSettings
from oodnas.plugins import Registry

# From two sets of points, [m, width] and [n, width], and bandwidths, [k, 1, 1], to values: [k, m, n].
Kernel = Callable[[Tensor, Tensor, Tensor], Tensor]

_SMOOTHING = 1e-4
# From embeddings and their shift, both [sentences, length, width], and the padding mask, to a scalar.
Discrepancy = Callable[[Tensor, Tensor, Tensor], Tensor]

_SAME_POINT = 1e-5  # a squared distance below this share of the squared norm is rounding error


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


def pool(vectors: Tensor, mask: Tensor) -> Tensor:
    """Average each sentence's vectors, without its padding, to [sentences, width]."""
    return (vectors * mask[..., None]).sum(1) / mask.sum(1, keepdim=True)


def l2_distance(embedded: Tensor, shift: Tensor, mask: Tensor) -> Tensor:
    """Return the mean distance between each pooled sentence and its own perturbed copy."""
    return (pool(shift, mask).square().sum(1) + 1e-12).sqrt().mean()


class MaximumMeanDiscrepancy:
    """Equation 3 on mean-pooled embeddings, with the kernel averaged over several bandwidths."""

    def __init__(self, settings: KernelSettings) -> None:
        self.kernel = KERNELS.find(settings.name, "kernel")
        self.settings = settings

    def __call__(self, embedded: Tensor, shift: Tensor, mask: Tensor) -> Tensor:
        clean = pool(embedded, mask)
        return self.between(clean, clean + pool(shift, mask))

    def centred(self, embedded: Tensor, shift: Tensor, mask: Tensor) -> Tensor:
        """Return the MMD with the sentences' common offset taken out, so that only a change of shape counts."""
        clean, offsets = pool(embedded, mask), pool(shift, mask)
        return self.between(clean, clean + offsets - offsets.mean(0))

    def between(self, clean: Tensor, other: Tensor, skip_partners: bool = False) -> Tensor:
        """Return the unbiased estimate of MMD squared, or zero where a sample has a single point.

        When `other[i]` was made from `clean[i]`, those pairs pull the estimate below zero. Training keeps them,
        as equation 3 does. `skip_partners` leaves them out, which makes the figure fair to report.
        """
        if min(len(clean), len(other)) < 2:
            return other.sum() * 0
        bandwidths = self.bandwidths(clean.detach())[:, None, None]
        within_clean, within_other, across = (
            self.kernel(x, y, bandwidths).mean(0) for x, y in ((clean, clean), (other, other), (clean, other))
        )
        similarity = _off_diagonal_mean(across) if skip_partners else across.mean()
        return _off_diagonal_mean(within_clean) + _off_diagonal_mean(within_other) - 2 * similarity

    def bandwidths(self, clean: Tensor) -> Tensor:
        """Return fixed bandwidths, or multiples of the median distance between distinct clean sentences."""
        if not self.settings.median:
            return torch.stack([clean.new_full((), width) for width in self.settings.bandwidths])
        squared = squared_distances(clean, clean)
        distinct = squared > _SAME_POINT * clean.square().sum(1).mean()
        median = squared.where(distinct, torch.nan).flatten().nanmedian(0).values.nan_to_num(1.0).sqrt()
        return torch.stack([median * factor for factor in self.settings.bandwidths])


DISTANCES: Registry[Callable[[KernelSettings], Discrepancy | None]] = Registry(
    "distance",
    {
        "mmd": MaximumMeanDiscrepancy,
        "centred_mmd": lambda kernel: MaximumMeanDiscrepancy(kernel).centred,
        "l2": lambda _: l2_distance,
        "none": lambda _: None,
    },
)


def _off_diagonal_mean(matrix: Tensor) -> Tensor:
    return (matrix.sum() - matrix.diagonal().sum()) / (len(matrix) * (len(matrix) - 1))

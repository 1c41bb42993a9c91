"""How far perturbed sentences lie from the clean ones."""

from collections.abc import Callable

import torch
from torch import Tensor

from oodnas.errors import SettingsError, suggest
from oodnas.search.kernels import KERNELS, squared_distances
from oodnas.settings import KernelSettings

# From embeddings and their shift, both [sentences, length, width], and the mask of real tokens, to a scalar.
Discrepancy = Callable[[Tensor, Tensor, Tensor], Tensor]

_SAME_POINT = 1e-5  # a squared distance below this share of the squared norm is rounding error


def pool(vectors: Tensor, mask: Tensor) -> Tensor:
    """The mean over each sentence's real tokens: [sentences, width]."""
    return (vectors * mask[..., None]).sum(1) / mask.sum(1, keepdim=True)


def l2_distance(embedded: Tensor, shift: Tensor, mask: Tensor) -> Tensor:
    """The mean distance between each pooled sentence and its own perturbed copy."""
    return (pool(shift, mask).square().sum(1) + 1e-12).sqrt().mean()


class MaximumMeanDiscrepancy:
    """Equation 3 on mean-pooled embeddings, with the kernel averaged over several bandwidths."""

    def __init__(self, settings: KernelSettings) -> None:
        if settings.name not in KERNELS:
            raise SettingsError(f"kernel: there is no '{settings.name}'. {suggest(settings.name, KERNELS)}")
        self.kernel = KERNELS[settings.name]
        self.settings = settings

    def __call__(self, embedded: Tensor, shift: Tensor, mask: Tensor) -> Tensor:
        clean = pool(embedded, mask)
        return self.between(clean, clean + pool(shift, mask))

    def centred(self, embedded: Tensor, shift: Tensor, mask: Tensor) -> Tensor:
        """The same with the sentences' common offset taken out, so that only a change of shape counts."""
        clean, offsets = pool(embedded, mask), pool(shift, mask)
        return self.between(clean, clean + offsets - offsets.mean(0))

    def between(self, clean: Tensor, other: Tensor, skip_partners: bool = False) -> Tensor:
        """The unbiased estimate of MMD squared; zero where a sample has a single point.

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
        """Fixed, or multiples of the median distance between distinct clean sentences."""
        if not self.settings.median:
            return torch.stack([clean.new_full((), width) for width in self.settings.bandwidths])
        squared = squared_distances(clean, clean)
        distinct = squared > _SAME_POINT * clean.square().sum(1).mean()
        median = squared.where(distinct, torch.nan).flatten().nanmedian(0).values.nan_to_num(1.0).sqrt()
        return torch.stack([median * factor for factor in self.settings.bandwidths])


def _off_diagonal_mean(matrix: Tensor) -> Tensor:
    return (matrix.sum() - matrix.diagonal().sum()) / (len(matrix) * (len(matrix) - 1))

"""Depthwise and dynamic convolutions of tensors shaped [batch, length, width], without transposing them."""

from torch import Tensor
from torch.nn import functional

from oodnas.model import fast


def depthwise_convolution(x: Tensor, filters: Tensor, padding: int = 0) -> Tensor:
    """Convolve each channel with its row of `filters`, [width, size]. `padding` zeros are added at both ends."""
    if x.is_cuda or not fast.enabled():  # channels-last would go to cuDNN, which plans anew for each shape
        return functional.conv1d(x.mT.contiguous(), filters[:, None], padding=padding, groups=len(filters)).mT
    image = x.unsqueeze(1).permute(0, 3, 1, 2)  # as a channels-last image, it needs no copy on the way in or out
    filtered = functional.conv2d(image, filters[:, None, None, :], padding=(0, padding), groups=len(filters))
    return filtered.permute(0, 2, 3, 1).squeeze(1)


def dynamic_convolution(window: Tensor, kernels: Tensor) -> Tensor:
    """Average each position's neighbours by its own `kernels`, [heads, size, batch, length].

    `window` is the input with its padding: [batch, length + size - 1, width].
    """
    heads, size, _, length = kernels.shape
    values: Tensor = window.unflatten(-1, (heads, -1))
    if not fast.enabled():
        return (values.unfold(1, size, 1) * kernels.permute(2, 3, 0, 1)[:, :, :, None]).sum(-1).flatten(2)
    # The kernels lie along the diagonal of a band matrix. Rows of span + 1 entries, reread as rows of span entries,
    # each start one place further right.
    span = length + size - 1
    rows = functional.pad(kernels.permute(2, 0, 3, 1), (0, length))
    band: Tensor = rows.flatten(2)[..., : length * span].unflatten(2, (length, span))
    return (band @ values.transpose(1, 2)).transpose(1, 2).flatten(2)

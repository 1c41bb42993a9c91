"""Depthwise and dynamic convolutions of tensors shaped [batch, length, width], without transposing them."""

from typing import Any, cast

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable
from torch.nn import functional

from oodnas.model import fast
from oodnas.model.precision import compute_dtype


def depthwise_convolution(x: Tensor, filters: Tensor, padding: int = 0) -> Tensor:
    """Convolve each channel with its row of `filters`, [width, size]. `padding` zeros are added at both ends."""
    if x.is_cuda or not fast.enabled():  # channels-last would go to cuDNN, which plans anew for each shape
        return functional.conv1d(x.mT.contiguous(), filters[:, None], padding=padding, groups=len(filters)).mT
    if compute_dtype(x) == torch.bfloat16:
        return cast(Tensor, _InBf16.apply(x.bfloat16(), filters, padding))  # type: ignore[no-untyped-call]
    return _channels_last(x, filters, padding)


def _channels_last(x: Tensor, filters: Tensor, padding: int) -> Tensor:
    image = x.unsqueeze(1).permute(0, 3, 1, 2)  # as a channels-last image, it needs no copy on the way in or out
    filtered = functional.conv2d(image, filters[:, None, None, :], padding=(0, padding), groups=len(filters))
    return filtered.permute(0, 2, 3, 1).squeeze(1)


class _InBf16(torch.autograd.Function):
    """Takes the filters' gradient tap by tap, which in bf16 is several times as fast as oneDNN's kernel."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, filters: Tensor, padding: int) -> Tensor:
        ctx.padding, filters = padding, filters.to(x.dtype)
        ctx.save_for_backward(x if ctx.needs_input_grad[1] else None, filters)
        return _channels_last(x, filters, padding).detach()

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        (x, filters), grad = ctx.saved_tensors, grad.contiguous()
        size, for_x, for_filters = filters.size(1), None, None
        if ctx.needs_input_grad[0]:
            for_x = _channels_last(grad, filters.flip(1), size - 1 - ctx.padding)
        if ctx.needs_input_grad[1]:
            window = functional.pad(x, (0, 0, ctx.padding, ctx.padding))
            for_filters = torch.stack(
                [(window[:, tap : tap + grad.size(1)] * grad).sum((0, 1)) for tap in range(size)], 1
            )
        return for_x, for_filters, None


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

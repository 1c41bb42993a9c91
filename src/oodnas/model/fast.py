"""Faster implementations of the model's computations. Each matches its plain form, up to rounding."""

from contextlib import AbstractContextManager
from contextvars import ContextVar
from typing import Any, cast

import torch
from torch import Tensor, nn
from torch.autograd.function import once_differentiable
from torch.nn import functional

from oodnas.model import cpu
from oodnas.model.precision import compute_dtype, second_order, switched_on

_plain = ContextVar("plain", default=False)

_LARGE = 2**18  # entries in a weight matrix
_FEW_ROWS = 48
_WORTH_ONEDNN = 2**23  # multiplications
_HAS_ONEDNN = torch.backends.mkldnn.is_available() and hasattr(torch.ops.mkldnn, "_linear_pointwise")

_SMALL = 256  # keys times head width
_BF16_LANES = 32  # softmax is not vectorised for the keys beyond a multiple of this
_WIDEST_PADDED = 32  # head width; for wider heads, padding the keys would take too much memory

_DROPOUT_LEVELS = 2**16


def enabled() -> bool:
    return not _plain.get()


def disabled() -> AbstractContextManager[None]:
    """Compute everything in its plain form, which ONNX can trace."""
    return switched_on(_plain)


def is_fused() -> bool:
    """Whether to use the hand-written backward passes that have no second derivative."""
    return enabled() and not second_order.get()


def project(layer: nn.Module, x: Tensor) -> Tensor:
    """Return `layer(x)`. A layer that has been quantised or otherwise replaced is simply called."""
    output: Tensor = product(x, layer.weight, layer.bias) if type(layer) is nn.Linear else layer(x)
    return output


def speed_up_linear_layers(network: nn.Module) -> None:
    """Make another library's network multiply with `product`. On an AMD CPU, it then translates twice as fast."""
    for layer in network.modules():
        if type(layer) is nn.Linear:
            layer.__class__ = _Linear


class _Linear(nn.Linear):
    def forward(self, x: Tensor) -> Tensor:
        return product(x, self.weight, self.bias)


def product(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """Return `x @ weight.T + bias`."""
    if not x.is_cpu or not is_fused():
        return functional.linear(x, weight, bias)
    dtype = compute_dtype(x)
    if _is_emulated(dtype) or _suits_onednn(x, weight, dtype):
        operands = (None if tensor is None else tensor.to(dtype) for tensor in (x, weight, bias))
        return cast(Tensor, _Product.apply(*operands))  # type: ignore[no-untyped-call]
    if torch.is_grad_enabled() or dtype != x.dtype or dtype != weight.dtype or weight.numel() < _LARGE:
        return functional.linear(x, weight, bias)
    if x.numel() <= _FEW_ROWS * x.size(-1):  # a decoding step is up to twice as fast with the matrix on the left
        output: Tensor = (weight @ x.reshape(-1, x.size(-1)).T).T.contiguous().view(*x.shape[:-1], -1)
        return output if bias is None else output.add_(bias)
    return _onednn(x, weight, bias) if _HAS_ONEDNN and dtype == torch.float32 else functional.linear(x, weight, bias)


def raw_product(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """Like `product`, for operands of one dtype and without autograd. Hand-written backward passes use it."""
    with torch.autocast(x.device.type, enabled=False):
        if x.is_cpu and _is_emulated(x.dtype):
            return raw_product(x.float(), weight.float(), None if bias is None else bias.float()).to(x.dtype)
        if x.is_cpu and _suits_onednn(x, weight, x.dtype):
            return _onednn(x, weight, bias)
        return functional.linear(x, weight, bias)


def summed_outer_products(left: Tensor, right: Tensor) -> Tensor:
    """Return `left.T @ right`, without autograd: a weight's gradient, from [rows, outputs] and [rows, inputs]."""
    if left.size(1) > right.size(1) and left.is_cpu and _suits_onednn(left.T, right.T, left.dtype):
        return raw_product(right.T, left.T).T  # oneDNN copies its first operand, so that should be the smaller one
    return raw_product(left.T, right.T)


def _is_emulated(dtype: torch.dtype) -> bool:
    """Whether to emulate bf16. Without bf16 instructions, fp32 on rounded operands is equal and many times faster."""
    return dtype == torch.bfloat16 and not cpu.has_bf16_instructions()


def _suits_onednn(x: Tensor, weight: Tensor, dtype: torch.dtype) -> bool:
    if not (_HAS_ONEDNN and dtype == torch.float32 and cpu.prefers_onednn()):
        return False
    return x.numel() > _FEW_ROWS * x.size(-1) and x.numel() * len(weight) >= _WORTH_ONEDNN


def _onednn(x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    """Multiply with oneDNN, through a private torch API. Callers check `_HAS_ONEDNN` first."""
    return cast(Tensor, torch.ops.mkldnn._linear_pointwise(x, weight, bias, "none", [], ""))


class _Product(torch.autograd.Function):
    """`raw_product` with autograd. The gradients use `raw_product` too."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        ctx.save_for_backward(x if ctx.needs_input_grad[1] else None, weight)
        return raw_product(x, weight, bias).detach()  # not a view, so that a ReLU may overwrite it

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        (x, weight), (for_x, for_weight, for_bias), rows = ctx.saved_tensors, ctx.needs_input_grad, grad.flatten(0, -2)
        return (
            raw_product(grad, weight.T) if for_x else None,
            summed_outer_products(rows, x.flatten(0, -2)) if for_weight else None,
            rows.sum(0) if for_bias else None,
        )


def attention(query: Tensor, keys: Tensor, values: Tensor, mask: Tensor | None, is_causal: bool) -> Tensor:
    """Return `scaled_dot_product_attention` of tensors shaped [batch, heads, length, head width]."""
    is_small = keys.size(2) * keys.size(3) <= _SMALL
    in_bf16 = query.dtype == torch.bfloat16 and cpu.has_bf16_instructions()
    if not (query.is_cpu and enabled() and query.size(2) > 1 and (is_small or in_bf16)):
        return functional.scaled_dot_product_attention(query, keys, values, mask, is_causal=is_causal)
    count = keys.size(2)
    if spare := -count % _BF16_LANES if in_bf16 and keys.size(3) <= _WIDEST_PADDED else 0:
        keys, values = (functional.pad(part, (0, 0, 0, spare)) for part in (keys, values))
        mask = functional.pad(keys.new_ones(count, dtype=torch.bool) if mask is None else mask, (0, spare))
    scores = (query @ keys.contiguous().mT).mul_(query.size(-1) ** -0.5)
    if is_causal:  # the causal mask hides the padded keys too
        scores.add_(scores.new_full(scores.shape[-2:], -torch.inf).triu_(1))
    elif mask is not None:
        scores.add_(scores.new_zeros(mask.shape).masked_fill_(~mask, -torch.inf))
    dtype = torch.float32 if in_bf16 and keys.size(2) < _BF16_LANES else scores.dtype
    return scores.softmax(-1, dtype=dtype).to(values.dtype) @ values


def depthwise_convolution(x: Tensor, filters: Tensor, padding: int = 0) -> Tensor:
    """Convolve each channel with its row of `filters`, [width, size]. `padding` zeros are added at both ends."""
    if x.is_cuda or not enabled():  # channels-last would go to cuDNN, which plans anew for each shape
        return functional.conv1d(x.mT.contiguous(), filters[:, None], padding=padding, groups=len(filters)).mT
    if compute_dtype(x) == torch.bfloat16:
        return cast(Tensor, _InBf16.apply(x.bfloat16(), filters, padding))  # type: ignore[no-untyped-call]
    return _channels_last(x, filters, padding)


def _channels_last(x: Tensor, filters: Tensor, padding: int) -> Tensor:
    image = x.unsqueeze(1).permute(0, 3, 1, 2)  # as a channels-last image, it needs no copy on the way in or out
    filtered = functional.conv2d(image, filters[:, None, None, :], padding=(0, padding), groups=len(filters))
    return filtered.permute(0, 2, 3, 1).squeeze(1)


class _InBf16(torch.autograd.Function):
    """A bf16 depthwise convolution. It takes the filters' gradient tap by tap, several times faster than oneDNN."""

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
    if not enabled():
        return (values.unfold(1, size, 1) * kernels.permute(2, 3, 0, 1)[:, :, :, None]).sum(-1).flatten(2)
    # The kernels lie along the diagonal of a band matrix. Rows of span + 1 entries, reread as rows of span entries,
    # each start one place further right.
    span = length + size - 1
    rows = functional.pad(kernels.permute(2, 0, 3, 1), (0, length))
    band: Tensor = rows.flatten(2)[..., : length * span].unflatten(2, (length, span))
    return (band @ values.transpose(1, 2)).transpose(1, 2).flatten(2)


class Dropout(nn.Module):
    """A faster dropout. On a CPU, drawing the mask is most of the cost, so each 64-bit draw serves four elements.

    Its masks differ from torch's, so it stays on when the other fast paths are disabled.
    """

    def __init__(self, rate: float) -> None:
        super().__init__()
        self.rate = rate

    def forward(self, x: Tensor) -> Tensor:
        if not self.training or self.rate == 0:
            return x
        if x.device.type != "cpu":
            return functional.dropout(x, self.rate)
        dropped = min(round(self.rate * _DROPOUT_LEVELS), _DROPOUT_LEVELS - 1)
        draws = torch.empty((x.numel() + 3) // 4, dtype=torch.int64).random_(-(2**63), None)
        mask = draws.view(torch.int16)[: x.numel()].view(x.shape).to(x.dtype)
        mask.ge_(dropped - _DROPOUT_LEVELS // 2).mul_(_DROPOUT_LEVELS / (_DROPOUT_LEVELS - dropped))
        return x * mask

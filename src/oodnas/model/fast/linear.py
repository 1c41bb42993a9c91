"""Matrix products, each by the fastest route that the machine has for its size and precision."""

from typing import Any, cast

import torch
from torch import Tensor, nn
from torch.autograd.function import once_differentiable
from torch.nn import functional

from oodnas import capabilities
from oodnas.model import fast
from oodnas.model.precision import compute_dtype, second_order

_LARGE = 2**18  # entries of the matrix
_FEW_ROWS = 48
_WORTH_ONEDNN = 2**23  # multiplications
_HAS_ONEDNN = torch.backends.mkldnn.is_available() and hasattr(torch.ops.mkldnn, "_linear_pointwise")


def project(layer: nn.Module, x: Tensor) -> Tensor:
    """Return `layer(x)`. A layer that has been quantised or otherwise replaced is simply called."""
    output: Tensor = product(x, layer.weight, layer.bias) if type(layer) is nn.Linear else layer(x)
    return output


def product(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """Return `x @ weight.T + bias`."""
    if not x.is_cpu or not fast.enabled() or second_order.get():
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


def raw_product(x: Tensor, weight: Tensor, bias: Tensor | None = None, room: Tensor | None = None) -> Tensor:
    """Return the same for operands of one dtype, without a gradient. It is for hand-written backward passes.

    Without a bias, the result may be written to `room`, which spares a large one its page faults.
    """
    with torch.autocast(x.device.type, enabled=False):
        if x.is_cpu and _is_emulated(x.dtype):
            return raw_product(x.float(), weight.float(), None if bias is None else bias.float()).to(x.dtype)
        if x.is_cpu and _suits_onednn(x, weight, x.dtype):
            return _onednn(x, weight, bias)
        return functional.linear(x, weight, bias) if room is None else torch.mm(x, weight.T, out=room)


def add_product(total: Tensor, x: Tensor, weight: Tensor) -> None:
    """Add `raw_product(x, weight)` to `total`, which may be of a higher precision."""
    if total.dtype == x.dtype and not (x.is_cpu and _suits_onednn(x, weight, x.dtype)):
        total.addmm_(x, weight.T)
    else:
        total += raw_product(x, weight)


def _is_emulated(dtype: torch.dtype) -> bool:
    """Without bf16 instructions, an fp32 product of the rounded operands gives the same, and many times faster."""
    return dtype == torch.bfloat16 and not capabilities.has_bf16_instructions()


def _suits_onednn(x: Tensor, weight: Tensor, dtype: torch.dtype) -> bool:
    if not (_HAS_ONEDNN and dtype == torch.float32 and capabilities.prefers_onednn()):
        return False
    return x.numel() > _FEW_ROWS * x.size(-1) and x.numel() * len(weight) >= _WORTH_ONEDNN


def _onednn(x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    """The call is private to torch. Where it is missing, `_HAS_ONEDNN` leaves the work to `functional.linear`."""
    return cast(Tensor, torch.ops.mkldnn._linear_pointwise(x, weight, bias, "none", [], ""))


class _Product(torch.autograd.Function):
    """`raw_product`, whose two gradients take the same route."""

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
            raw_product(rows.T, x.flatten(0, -2).T) if for_weight else None,
            rows.sum(0) if for_bias else None,
        )

"""Matrix products by the faster routes that a CPU has for a large matrix, and for the few rows of a decoding step."""

from typing import cast

import torch
from torch import Tensor, nn
from torch.nn import functional

from oodnas.model import fast

_LARGE = 2**18  # entries of the matrix
_FEW_ROWS = 48
_HAS_ONEDNN = torch.backends.mkldnn.is_available() and hasattr(torch.ops.mkldnn, "_linear_pointwise")


def project(layer: nn.Module, x: Tensor) -> Tensor:
    """Return `layer(x)`. A layer that has been quantised or otherwise replaced is simply called."""
    output: Tensor = product(x, layer.weight, layer.bias) if type(layer) is nn.Linear else layer(x)
    return output


def product(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """Return `x @ weight.T + bias`."""
    training = torch.is_grad_enabled() or torch.is_autocast_enabled("cpu")
    if training or not x.is_cpu or weight.numel() < _LARGE or not fast.enabled():
        return functional.linear(x, weight, bias)
    if x.numel() <= _FEW_ROWS * x.size(-1):  # up to twice as fast with the matrix on the left
        output: Tensor = (weight @ x.reshape(-1, x.size(-1)).T).T.contiguous().view(*x.shape[:-1], -1)
        return output if bias is None else output.add_(bias)
    if _HAS_ONEDNN and x.dtype == torch.float32:
        return cast(Tensor, torch.ops.mkldnn._linear_pointwise(x, weight, bias, "none", [], ""))
    return functional.linear(x, weight, bias)

"""Linear maps, with the faster routes that a CPU has for a large matrix and the few rows of a decoding step."""

import torch
from torch import Tensor, nn
from torch.nn import functional

_LARGE = 2**18  # entries of the matrix
_FEW_ROWS = 48
_HAS_ONEDNN = torch.backends.mkldnn.is_available() and hasattr(torch.ops.mkldnn, "_linear_pointwise")


def project(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`x @ weight.T + bias`."""
    plain = torch.is_grad_enabled() or torch.is_autocast_enabled("cpu") or not x.is_cpu or weight.numel() < _LARGE
    if not plain and x.numel() <= _FEW_ROWS * x.size(-1):  # up to twice as fast with the matrix on the left
        product = (weight @ x.reshape(-1, x.size(-1)).T).T.contiguous().view(*x.shape[:-1], -1)
        return product if bias is None else product.add_(bias)
    if not plain and _HAS_ONEDNN and x.dtype == torch.float32:
        output: Tensor = torch.ops.mkldnn._linear_pointwise(x, weight, bias, "none", [], "")
        return output
    return functional.linear(x, weight, bias)


class _Linear(nn.Linear):
    def forward(self, x: Tensor) -> Tensor:
        return project(x, self.weight, self.bias)


def linear(inputs: int, outputs: int, maps: int = 1) -> nn.Linear:
    """`maps` Xavier-initialised maps side by side, so that one product computes them all."""
    layer = _Linear(inputs, outputs * maps)
    for block in layer.weight.detach().chunk(maps):
        nn.init.xavier_uniform_(block)
    nn.init.zeros_(layer.bias)
    return layer

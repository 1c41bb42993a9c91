"""Muon (Jordan et al., 2024): the hidden matrices step along their orthogonalised momentum, and the rest as in AdamW.

torch has one from 2.9 on, but it takes one matrix at a time, and always in bf16, at which many CPUs are very slow.
"""

from collections import defaultdict
from typing import Any

import torch
from torch import Tensor, nn

_MOMENTUM = 0.95
_ITERATIONS = 5
_COEFFICIENTS = (3.4445, -4.7750, 2.0315)  # of the quintic that drives every singular value towards 1
_ADAMS_SIZE = 0.2  # the usual root mean square of Adam's update, so that one rate serves both (Liu et al., 2025)
_NARROWEST = 2  # rows or columns of a matrix that is worth orthogonalising


def orthogonalise(matrices: Tensor, in_bf16: bool = False) -> Tensor:
    """Bring the singular values of [count, rows, columns] near 1, by Newton-Schulz iteration."""
    is_tall, (a, b, c) = matrices.size(1) > matrices.size(2), _COEFFICIENTS
    x = matrices.mT if is_tall else matrices
    x = x / x.norm(dim=(1, 2), keepdim=True).clamp_min(1e-12)
    x = x.to(torch.bfloat16 if in_bf16 else x.dtype, memory_format=torch.contiguous_format)
    for _ in range(_ITERATIONS):
        gram = x @ x.mT
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
    return (x.mT if is_tall else x).to(matrices.dtype)


def muon_sensitivity(momentum: Tensor) -> Tensor:
    """Return the derivative of a matrix's update by its gradient, taking the orthogonalisation for a rescaling."""
    size = momentum.square().mean().sqrt()
    return ((1 - _MOMENTUM**2) * _ADAMS_SIZE / size).where(size > 0, 0)


class Muon(torch.optim.AdamW):
    """The first group is AdamW's. Each of the others holds the matrices of one shape, which are updated together.

    Like a fused Adam, it skips a step while `found_inf` is set, without waiting for the device.
    """

    def __init__(self, model: nn.Module, weight_decay: float, in_bf16: bool = False, **adam: Any) -> None:
        self.in_bf16 = in_bf16
        by_shape = defaultdict(list)
        for module in model.modules():
            if isinstance(module, nn.Linear) and min(module.weight.shape) >= _NARROWEST:
                by_shape[module.weight.shape].append(module.weight)
        hidden = {id(matrix) for matrices in by_shape.values() for matrix in matrices}
        others = [parameter for parameter in model.parameters() if id(parameter) not in hidden]
        groups: list[dict[str, Any]] = [{"params": others, "weight_decay": 0.0}]
        groups += [{"params": matrices} for matrices in by_shape.values()]
        super().__init__(groups, weight_decay=weight_decay, fused=True, **adam)

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        adams, *muons = self.param_groups
        for group in muons:
            if matrices := [matrix for matrix in group["params"] if matrix.grad is not None]:
                self._update(matrices, group["lr"], group["weight_decay"])
        self.param_groups = [adams]
        try:
            super().step()
        finally:
            self.param_groups = [adams, *muons]

    def _update(self, matrices: list[Tensor], rate: float, decay: float) -> None:
        for matrix in matrices:
            if not self.state[matrix]:  # Adam's loading wants a step in every state
                self.state[matrix] = {"step": matrix.new_zeros(()), "momentum": torch.zeros_like(matrix)}
        taken = 1 - getattr(self, "found_inf", matrices[0].new_zeros(())).to(matrices[0].dtype)
        grads = torch.stack([matrix.grad for matrix in matrices]).nan_to_num_(0, 0, 0)  # type: ignore[misc]
        momenta = [self.state[matrix]["momentum"] for matrix in matrices]
        momentum = torch.stack(momenta).lerp_(grads, taken * (1 - _MOMENTUM))
        torch._foreach_copy_(momenta, momentum.unbind())
        update = orthogonalise(grads.lerp_(momentum, _MOMENTUM), self.in_bf16)
        update.mul_(_ADAMS_SIZE * max(grads.shape[1:]) ** 0.5)
        update.add_(torch.stack(matrices), alpha=decay).mul_(taken * rate)
        torch._foreach_sub_(matrices, update.unbind())

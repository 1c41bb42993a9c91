"""Dropout that is cheap on a CPU."""

import torch
from torch import Tensor, nn
from torch.nn import functional

_LEVELS = 2**16


class Dropout(nn.Module):
    """On a CPU, drawing the mask is most of the cost, so each 64-bit draw serves four elements.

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
        dropped = min(round(self.rate * _LEVELS), _LEVELS - 1)
        draws = torch.empty((x.numel() + 3) // 4, dtype=torch.int64).random_(-(2**63), None)
        mask = draws.view(torch.int16)[: x.numel()].view(x.shape).to(x.dtype)
        mask.ge_(dropped - _LEVELS // 2).mul_(_LEVELS / (_LEVELS - dropped))
        return x * mask

"""What a `Trainer` needs of a network, whether it is ours or a pretrained one."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import nn

from oodnas.config.settings import ComputeSettings


class Trainable(nn.Module):
    """`forward` takes a source, a target, the label smoothing, a mixture, a shift and offers. It returns a `Loss`."""

    def __init__(self, width: int, compute: ComputeSettings) -> None:
        super().__init__()
        self.width = width
        self.compute = compute

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    def count_parameters(self) -> int:
        return sum(parameter.numel() for parameter in self.parameters())

    @contextmanager
    def evaluating(self) -> Iterator[None]:
        """Turn off dropout and gradients for a while."""
        was_training = self.training
        self.eval()
        try:
            with torch.no_grad():
                yield
        finally:
            self.train(was_training)

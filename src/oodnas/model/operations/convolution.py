"""Convolutions along the sentence: centred in the encoder, causal in the decoder."""

from __future__ import annotations

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from oodnas.model.fast import depthwise_convolution, dynamic_convolution, project
from oodnas.model.linear import linear
from oodnas.model.operations.base import Context, Operation, OperationState, Shape, Term


class _Convolution(Operation):
    """Subclasses convolve a padded window. Decoding keeps the last `size - 1` inputs as that padding."""

    needs_zero_padding = True

    def __init__(self, shape: Shape, size: int) -> None:
        super().__init__()
        self.shape = shape
        self.size = size
        self.before = size - 1 if shape.causal else size // 2
        self.after = size - 1 - self.before

    def convolve(self, window: Tensor, x: Tensor) -> Tensor:
        """`window` is `x` with its `size - 1` neighbouring positions."""
        raise NotImplementedError

    def window(self, x: Tensor) -> Tensor:
        return functional.pad(x, (0, 0, self.before, self.after)) if self.size > 1 else x

    def forward(self, x: Tensor, context: Context) -> Tensor:
        return self.convolve(self.window(x), x)

    def start(self, context: Context) -> OperationState:
        assert context.memory is not None
        past = context.memory.new_zeros(context.memory.size(0), self.size - 1, self.shape.width)
        return OperationState(per_hypothesis=(past,))

    def step(self, x: Tensor, state: OperationState, context: Context) -> tuple[Tensor, OperationState]:
        window = torch.cat([*state.per_hypothesis, x], dim=1)
        return self.convolve(window, x), OperationState(per_hypothesis=(window[:, 1:],))


class StandardConvolution(_Convolution):
    """A full convolution, computed as one matrix product, then ReLU."""

    def __init__(self, shape: Shape, size: int) -> None:
        super().__init__(shape, size)
        self.taps = linear(size * shape.width, shape.width)

    def output_projection(self) -> nn.Linear:
        return self.taps

    def convolve(self, window: Tensor, x: Tensor) -> Tensor:
        if self.size > 1:
            window = torch.cat([window[:, tap : tap + x.size(1)] for tap in range(self.size)], dim=-1)
        return _rectified(self.taps, window)


class SeparableConvolution(_Convolution):
    """A depthwise convolution, a pointwise projection, then ReLU."""

    def __init__(self, shape: Shape, size: int) -> None:
        super().__init__(shape, size)
        self.depthwise = nn.Parameter(torch.randn(shape.width, size) * size**-0.5)
        self.pointwise = linear(shape.width, shape.width)

    def output_projection(self) -> nn.Linear:
        return self.pointwise

    def convolve(self, window: Tensor, x: Tensor) -> Tensor:
        return _rectified(self.pointwise, depthwise_convolution(window, self.depthwise))

    def forward(self, x: Tensor, context: Context) -> Tensor:
        # The convolution pads by itself, so that no padded copy is kept for the backward pass.
        return _rectified(self.pointwise, depthwise_convolution(x, self.depthwise, self.before)[:, : x.size(1)])


class GatedConvolution(_Convolution):
    """A depthwise convolution, gated by the input at the same position, then a pointwise projection."""

    def __init__(self, shape: Shape, size: int) -> None:
        super().__init__(shape, size)
        self.depthwise = nn.Parameter(torch.randn(shape.width, size) * size**-0.5)
        self.gate = linear(shape.width, shape.width)
        self.pointwise = linear(shape.width, shape.width)
        nn.init.ones_(self.gate.bias)  # it starts mostly open

    def output_projection(self) -> nn.Linear:
        return self.pointwise

    def convolve(self, window: Tensor, x: Tensor) -> Tensor:
        gate = functional.silu(project(self.gate, x))
        return project(self.pointwise, depthwise_convolution(window, self.depthwise) * gate)


class DynamicConvolution(_Convolution):
    """Each position predicts one softmax kernel per head, and averages its neighbours with it."""

    def __init__(self, shape: Shape, size: int) -> None:
        super().__init__(shape, size)
        self.predict = linear(shape.width, shape.heads * size)

    def kernels(self, x: Tensor) -> Tensor:
        """Return [heads, size, batch, length]. `size` is not last, as a CPU's softmax is slow on a short last axis."""
        logits = project(self.predict, x.flatten(0, 1)).T.contiguous()
        return logits.view(self.shape.heads, self.size, *x.shape[:2]).softmax(1)

    def convolve(self, window: Tensor, x: Tensor) -> Tensor:
        return dynamic_convolution(window, self.kernels(x))

    @classmethod
    def mix(
        cls, group: Sequence[DynamicConvolution], weights: Sequence[Tensor], x: Tensor, context: Context
    ) -> list[Term]:
        """The output is linear in the kernel, so the weighted kernels are summed and applied once."""
        widest = max(group, key=lambda operation: operation.size)
        aligned = [
            functional.pad(one.kernels(x) * weight, (0, 0, 0, 0, widest.before - one.before, widest.after - one.after))
            for one, weight in zip(group, weights, strict=True)
        ]
        return [Term(dynamic_convolution(widest.window(x), sum(aligned[1:], aligned[0])), None)]


def _rectified(layer: nn.Linear, x: Tensor) -> Tensor:
    output: Tensor = project(layer, x.flatten(0, 1)).relu_().unflatten(0, x.shape[:2])
    return output

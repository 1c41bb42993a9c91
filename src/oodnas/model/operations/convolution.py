"""Convolutions along the sentence: centred in the encoder, causal in the decoder."""

from __future__ import annotations

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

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
        past = context.memory.new_zeros(len(context.memory), self.size - 1, self.shape.width)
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
    """A convolution of each channel alone, a map across channels, then ReLU."""

    def __init__(self, shape: Shape, size: int) -> None:
        super().__init__(shape, size)
        self.depthwise = nn.Parameter(torch.randn(shape.width, size) * size**-0.5)
        self.pointwise = linear(shape.width, shape.width)

    def output_projection(self) -> nn.Linear:
        return self.pointwise

    def convolve(self, window: Tensor, x: Tensor) -> Tensor:
        return self._filter(window, 0, x.size(1))

    def forward(self, x: Tensor, context: Context) -> Tensor:
        return self._filter(x, self.before, x.size(1))  # so that no padded copy is kept for the backward pass

    def _filter(self, x: Tensor, padding: int, length: int) -> Tensor:
        # Seen as a channels-last image, the input needs no copy on the way in or out.
        image, taps = x.unsqueeze(1).permute(0, 3, 1, 2), self.depthwise[:, None, None, :]
        filtered = functional.conv2d(image, taps, padding=(0, padding), groups=self.shape.width)
        return _rectified(self.pointwise, filtered.permute(0, 2, 3, 1).squeeze(1)[:, :length])


class DynamicConvolution(_Convolution):
    """Each position predicts one softmax kernel per head, and averages its neighbours with it."""

    def __init__(self, shape: Shape, size: int) -> None:
        super().__init__(shape, size)
        self.predict = linear(shape.width, shape.heads * size)

    def kernels(self, x: Tensor) -> Tensor:
        """[heads, size, batch, length]: a CPU's softmax is slow along a short last axis."""
        logits = torch.addmm(self.predict.bias[:, None], self.predict.weight, x.flatten(0, 1).T)
        return logits.view(self.shape.heads, self.size, *x.shape[:2]).softmax(1)

    def convolve(self, window: Tensor, x: Tensor) -> Tensor:
        return _apply_kernels(self.kernels(x), window)

    @classmethod
    def mix(
        cls, group: Sequence[DynamicConvolution], weights: Sequence[Tensor], x: Tensor, context: Context
    ) -> list[Term]:
        """The output is linear in the kernel, so the weighted kernels are summed and applied once."""
        sizes = [operation.size for operation in group]
        widest = group[sizes.index(max(sizes))]  # torch.compile cannot trace max with a key
        aligned = [
            functional.pad(one.kernels(x) * weight, (0, 0, 0, 0, widest.before - one.before, widest.after - one.after))
            for one, weight in zip(group, weights, strict=True)
        ]
        return [Term(_apply_kernels(sum(aligned[1:], aligned[0]), widest.window(x)), None)]


def _rectified(layer: nn.Linear, x: Tensor) -> Tensor:
    output: Tensor = layer(x.flatten(0, 1)).relu_().unflatten(0, x.shape[:2])
    return output


def _apply_kernels(kernels: Tensor, window: Tensor) -> Tensor:
    """Lay each head's kernels along the diagonal of a band matrix, and multiply the window by it."""
    heads, size, _, length = kernels.shape
    span = length + size - 1
    # Rows of span + 1 entries, reread as rows of span entries, each start one place further right.
    rows = functional.pad(kernels.permute(2, 0, 3, 1), (0, length))
    band: Tensor = rows.flatten(2)[..., : length * span].unflatten(2, (length, span))
    values: Tensor = window.unflatten(-1, (heads, -1)).transpose(1, 2)
    return (band @ values).transpose(1, 2).flatten(2)

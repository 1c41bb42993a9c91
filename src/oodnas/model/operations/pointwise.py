"""Operations that see one position at a time."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from oodnas.model.fast import project
from oodnas.model.linear import linear
from oodnas.model.operations.base import Context, Operation, Shape, Term


class Identity(Operation):
    """Adds nothing to the node's residual, so the node passes its input through."""

    def __init__(self, shape: Shape) -> None:
        super().__init__()

    def forward(self, x: Tensor, context: Context) -> Tensor:
        return torch.zeros_like(x)

    @classmethod
    def mix(cls, group: Sequence[Operation], weights: Sequence[Tensor], x: Tensor, context: Context) -> list[Term]:
        return []


class FeedForward(Operation):
    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.expand = linear(shape.width, shape.ffn)
        self.contract = linear(shape.ffn, shape.width)

    def output_projection(self) -> nn.Linear:
        return self.contract

    def forward(self, x: Tensor, context: Context) -> Tensor:
        hidden = project(self.expand, x.flatten(0, 1)).relu_()
        return project(self.contract, hidden).view(x.shape)


class GatedFeedForward(Operation):
    """Shazeer's (2020) SwiGLU. It is two thirds as wide inside as an FFN, so that it has as many parameters."""

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        inner = max(shape.ffn // 12, 1) * 8
        self.value_and_gate = linear(shape.width, inner, maps=2)
        self.contract = linear(inner, shape.width)

    def output_projection(self) -> nn.Linear:
        return self.contract

    def forward(self, x: Tensor, context: Context) -> Tensor:
        value, gate = project(self.value_and_gate, x).chunk(2, -1)
        return project(self.contract, value * functional.silu(gate))


class GatedLinearUnit(Operation):
    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.value_and_gate = linear(shape.width, shape.width, maps=2)

    def output_projection(self) -> nn.Linear:
        return self.value_and_gate

    def forward(self, x: Tensor, context: Context) -> Tensor:
        return functional.glu(project(self.value_and_gate, x))

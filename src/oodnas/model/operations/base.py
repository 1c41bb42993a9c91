"""What every candidate operation offers."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, NamedTuple, TypeVar

from torch import Tensor, nn

SameKind = TypeVar("SameKind", bound="Operation")


@dataclass(frozen=True)
class Shape:
    """What an operation needs to know to build itself."""

    width: int
    ffn: int
    heads: int
    causal: bool  # true in the decoder


@dataclass(frozen=True)
class Context:
    """The source side, as operations see it."""

    mask: Tensor  # [sentences, source length]; false at padding
    memory: Tensor | None = None  # [sentences, source length, width]; the encoder's output, in the decoder


class OperationState(NamedTuple):
    """What an operation remembers between decoding steps. Every tensor is batch first."""

    per_hypothesis: tuple[Tensor, ...] = ()
    per_sentence: tuple[Tensor, ...] = ()  # shared by the hypotheses of one beam

    def select(self, hypotheses: Tensor, sentences: Tensor | None) -> OperationState:
        """Keep these rows. `sentences` is None while every sentence stays."""
        own = tuple(tensor.index_select(0, hypotheses) for tensor in self.per_hypothesis)
        if sentences is None:
            return OperationState(own, self.per_sentence)
        return OperationState(own, tuple(tensor.index_select(0, sentences) for tensor in self.per_sentence))


class Term(NamedTuple):
    """One summand of a mixture. A weight of None means that the output is weighted already."""

    output: Tensor
    weight: Tensor | None


class Operation(nn.Module):
    """Maps [batch, length, width] to the same shape.

    One that looks only at its own position needs just `forward`. Others add `start` and `step`.
    """

    needs_zero_padding: ClassVar[bool] = False

    def forward(self, x: Tensor, context: Context) -> Tensor:
        raise NotImplementedError

    def start(self, context: Context) -> OperationState:
        """The state before the first target token, with one hypothesis for each sentence."""
        return OperationState()

    def step(self, x: Tensor, state: OperationState, context: Context) -> tuple[Tensor, OperationState]:
        """Decode one position: `x` is [hypotheses, 1, width]."""
        return self(x, context), state

    def output_projection(self) -> nn.Linear | None:
        """The map whose scale sets the output's, if there is one."""
        return None

    @classmethod
    def mix(
        cls: type[SameKind], group: Sequence[SameKind], weights: Sequence[Tensor], x: Tensor, context: Context
    ) -> list[Term]:
        """This class's share of a mixture. Override it where several can be computed as one."""
        return [Term(operation(x, context), weight) for operation, weight in zip(group, weights, strict=True)]

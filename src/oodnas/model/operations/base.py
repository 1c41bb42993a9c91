"""The interface of a candidate operation, and the types that it works with."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, NamedTuple, TypeVar, cast

import torch
from torch import Tensor, nn

from oodnas.model.coverage import Coverage, Offers

SameKind = TypeVar("SameKind", bound="Operation")


@dataclass(frozen=True)
class Shape:
    """What an operation needs to know to build itself."""

    width: int
    ffn: int
    heads: int
    causal: bool  # true in the decoder
    dropout: float = 0.0  # for an output head. A node applies its own to what its operation returns


class Rotation(NamedTuple):
    """Angles by which queries and keys are turned, two channels at a time. Both are [positions, head width // 2]."""

    cosines: Tensor
    sines: Tensor

    def apply(self, x: Tensor) -> Tensor:
        """Rotate `x`, [..., positions, head width]. An odd last channel is left as it is."""
        pairs = self.cosines.size(-1)
        first, second, rest = x.split([pairs, pairs, x.size(-1) - 2 * pairs], dim=-1)
        cosines, sines = self.cosines.to(x.dtype), self.sines.to(x.dtype)
        return torch.cat([first * cosines - second * sines, first * sines + second * cosines, rest], dim=-1)


@dataclass(frozen=True)
class Context:
    """What operations and output heads see beside their input."""

    mask: Tensor  # [sentences, source length]; false at padding
    memory: Tensor | None = None  # [sentences, source length, width]: the encoder's output, in the decoder
    source: Tensor | None = None  # [sentences, source length]: the token ids
    rotation: Rotation | None = None  # for the input's own positions, if the position scheme has one
    perturbed: Tensor | None = None  # [sentences, source length, width]: E(x) + delta, in a search's upper levels
    offers: Offers | None = None  # the lexicon's, if the model uses it
    coverage: Coverage | None = None  # of the offers, in the decoder
    offer_keys: Tensor | None = None  # the following head's, kept while decoding

    def source_embeddings(self, embedding: Tensor) -> Tensor:
        """Return the source's rows of the table `embedding`, with the perturbation if there is one."""
        assert self.source is not None
        if self.perturbed is None:
            return nn.functional.embedding(self.source, embedding)
        return cast(Tensor, self.perturbed / embedding.size(1) ** 0.5)

    def select(self, sentences: Tensor) -> Context:
        tensors = self.memory, self.source, self.perturbed
        memory, source, perturbed = (None if tensor is None else tensor[sentences] for tensor in tensors)
        return Context(self.mask[sentences], memory, source, self.rotation, perturbed)


class OperationState(NamedTuple):
    """What an operation remembers between decoding steps. Every tensor is batch first."""

    per_hypothesis: tuple[Tensor, ...] = ()
    per_sentence: tuple[Tensor, ...] = ()  # shared by the hypotheses of one beam

    def select(self, hypotheses: Tensor, sentences: Tensor | None) -> OperationState:
        """Keep these rows. `sentences` is None if no sentence is dropped."""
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

    A position-wise operation needs only `forward`. One that looks at other positions also needs `start` and `step`.
    """

    needs_zero_padding: ClassVar[bool] = False

    def forward(self, x: Tensor, context: Context) -> Tensor:
        raise NotImplementedError

    def start(self, context: Context) -> OperationState:
        """Return the state before the first target token, with one hypothesis for each sentence."""
        return OperationState()

    def step(self, x: Tensor, state: OperationState, context: Context) -> tuple[Tensor, OperationState]:
        """Decode one position: `x` is [hypotheses, 1, width]."""
        return self(x, context), state

    def output_projection(self) -> nn.Linear | None:
        """Return the projection whose scale sets the output's, if there is one."""
        return None

    @classmethod
    def mix(
        cls: type[SameKind], group: Sequence[SameKind], weights: Sequence[Tensor], x: Tensor, context: Context
    ) -> list[Term]:
        """Return this class's terms of a mixture. Override it where several operations can be computed as one."""
        return [Term(operation(x, context), weight) for operation, weight in zip(group, weights, strict=True)]

"""Multi-head attention over a side's own positions, and over the source."""

import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention

from oodnas.model.operations.base import Context, Operation, Shape, State, linear


class _Attention(Operation):
    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.shape = shape
        self.output = linear(shape.width, shape.width)

    def _heads(self, projected: Tensor) -> list[Tensor]:
        """[batch, length, n * width] to n tensors of [batch, heads, length, head width]."""
        split = projected.unflatten(-1, (-1, self.shape.heads, self.shape.width // self.shape.heads))
        return [part.transpose(1, 2) for part in split.unbind(2)]

    def _attend(
        self, query: Tensor, keys: Tensor, values: Tensor, real: Tensor | None = None, causal: bool = False
    ) -> Tensor:
        mask = None if real is None else real[:, None, None, :]
        attended = scaled_dot_product_attention(query, keys, values, attn_mask=mask, is_causal=causal)
        output: Tensor = self.output(attended.transpose(1, 2).flatten(2))
        return output


class SelfAttention(_Attention):
    def __init__(self, shape: Shape) -> None:
        super().__init__(shape)
        self.query_key_value = linear(shape.width, shape.width, maps=3)

    def forward(self, x: Tensor, context: Context) -> Tensor:
        query, keys, values = self._heads(self.query_key_value(x))
        if self.shape.causal:  # padding trails the sentence, so the causal mask hides it too
            return self._attend(query, keys, values, causal=True)
        return self._attend(query, keys, values, context.real)

    def step(self, x: Tensor, state: State, context: Context) -> tuple[Tensor, State]:
        query, keys, values = self._heads(self.query_key_value(x))
        if state.per_hypothesis:
            past_keys, past_values = state.per_hypothesis
            keys, values = torch.cat([past_keys, keys], dim=2), torch.cat([past_values, values], dim=2)
        return self._attend(query, keys, values), State(per_hypothesis=(keys, values))


class CrossAttention(_Attention):
    def __init__(self, shape: Shape) -> None:
        super().__init__(shape)
        self.query = linear(shape.width, shape.width)
        self.key_value = linear(shape.width, shape.width, maps=2)

    def forward(self, x: Tensor, context: Context) -> Tensor:
        (query,) = self._heads(self.query(x))
        keys, values = self._heads(self.key_value(context.memory))
        return self._attend(query, keys, values, context.real)

    def start(self, context: Context, beam: int) -> State:
        keys, values = self._heads(self.key_value(context.memory))
        return State(per_sentence=(keys.contiguous(), values.contiguous()))

    def step(self, x: Tensor, state: State, context: Context) -> tuple[Tensor, State]:
        keys, values = state.per_sentence
        # A sentence's hypotheses attend as its positions would, so its keys are stored once, not per hypothesis.
        (query,) = self._heads(self.query(x).view(len(keys), -1, self.shape.width))
        return self._attend(query, keys, values, context.real).view(x.shape), state

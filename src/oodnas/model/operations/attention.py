"""Multi-head attention over a side's own positions, and over the source."""

import torch
from torch import Tensor, nn
from torch.nn.functional import scaled_dot_product_attention

from oodnas.model.linear import linear
from oodnas.model.operations.base import Context, Operation, OperationState, Shape

_FIRST_STEPS = 16  # of decoding, that there is room for at once
_SMALL = 256  # keys times head width, up to which the CPU's fused kernel spends its time on overhead


def _attend_by_products(query: Tensor, keys: Tensor, values: Tensor, mask: Tensor | None, is_causal: bool) -> Tensor:
    scores = (query @ keys.contiguous().mT).mul_(query.size(-1) ** -0.5)
    if is_causal:
        scores.add_(scores.new_full(scores.shape[-2:], -torch.inf).triu_(1))
    elif mask is not None:
        scores.add_(scores.new_zeros(mask.shape).masked_fill_(~mask, -torch.inf))
    return scores.softmax(-1) @ values


class _Attention(Operation):
    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.shape = shape
        self.output = linear(shape.width, shape.width)

    def output_projection(self) -> nn.Linear:
        return self.output

    def _heads(self, projected: Tensor) -> list[Tensor]:
        """[batch, length, n * width] to n tensors of [batch, heads, length, head width]."""
        split = projected.unflatten(-1, (-1, self.shape.heads, self.shape.width // self.shape.heads))
        return [part.transpose(1, 2) for part in split.unbind(2)]

    def _attend(
        self, query: Tensor, keys: Tensor, values: Tensor, mask: Tensor | None = None, causal: bool = False
    ) -> Tensor:
        """`mask` marks the keys to attend to: [batch, keys], or [batch, queries, keys]."""
        mask = None if mask is None else mask.view(len(mask), 1, -1, mask.size(-1))
        eager_cpu = query.is_cpu and not torch.compiler.is_compiling()
        small = eager_cpu and query.size(2) > 1 and keys.size(2) * keys.size(3) <= _SMALL
        attend = _attend_by_products if small else scaled_dot_product_attention
        attended = attend(query, keys, values, mask, is_causal=causal)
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
        return self._attend(query, keys, values, context.mask)

    def start(self, context: Context) -> OperationState:
        assert context.memory is not None
        count, heads = len(context.mask), self.shape.heads
        log = context.memory.new_empty(count, 2, heads, 0, self.shape.width // heads)
        return OperationState(per_hypothesis=(context.mask.new_empty(count, 0),), per_sentence=(log,))

    def step(self, x: Tensor, state: OperationState, context: Context) -> tuple[Tensor, OperationState]:
        """A sentence's keys and values go into one log, and each hypothesis has a mask of its own entries there.

        Reordering a beam then moves only the masks. Moving the keys would cost more than attending to them.
        """
        (own,), (log,) = state
        query, keys, values = self._heads(self.query_key_value(x).view(len(log), -1, 3 * self.shape.width))
        used, beam = own.size(1), query.size(2)
        if used + beam > log.size(3):
            grown = log.new_empty(*log.shape[:3], 2 * used + _FIRST_STEPS * beam, log.size(4))
            grown[:, :, :, :used] = log[:, :, :, :used]
            log = grown
        log[:, 0, :, used : used + beam], log[:, 1, :, used : used + beam] = keys, values
        own = torch.cat([own, torch.eye(beam, dtype=own.dtype, device=own.device).repeat(len(log), 1)], dim=1)
        keys, values = log[:, :, :, : used + beam].unbind(1)
        return self._attend(query, keys, values, own.view(len(log), beam, -1)).view(x.shape), OperationState(
            (own,), (log,)
        )


class CrossAttention(_Attention):
    def __init__(self, shape: Shape) -> None:
        super().__init__(shape)
        self.query = linear(shape.width, shape.width)
        self.key_value = linear(shape.width, shape.width, maps=2)

    def pass_values_through(self) -> None:
        """Make the output map undo the value map. A random rotation gives each head a share of every dimension."""
        nn.init.orthogonal_(self.output.weight)
        self.key_value.weight.detach()[self.shape.width :] = self.output.weight.detach().T

    def forward(self, x: Tensor, context: Context) -> Tensor:
        (query,) = self._heads(self.query(x))
        keys, values = self._heads(self.key_value(context.memory))
        return self._attend(query, keys, values, context.mask)

    def start(self, context: Context) -> OperationState:
        keys, values = self._heads(self.key_value(context.memory))
        return OperationState(per_sentence=(keys.contiguous(), values.contiguous()))

    def step(self, x: Tensor, state: OperationState, context: Context) -> tuple[Tensor, OperationState]:
        keys, values = state.per_sentence
        # A sentence's hypotheses attend as its positions would, so its keys are stored once, not per hypothesis.
        (query,) = self._heads(self.query(x).view(len(keys), -1, self.shape.width))
        return self._attend(query, keys, values, context.mask).view(x.shape), state

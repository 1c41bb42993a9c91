"""Multi-head self-attention and cross-attention."""

import torch
from torch import Tensor, nn

from oodnas.model import fast
from oodnas.model.fast import attention, project
from oodnas.model.linear import linear
from oodnas.model.operations.base import Context, Operation, OperationState, Shape

_FIRST_STEPS = 16  # the decoding steps that a new cache has room for


class _Attention(Operation):
    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.shape = shape
        self.output = linear(shape.width, shape.width)

    def output_projection(self) -> nn.Linear:
        return self.output

    def _heads(self, projected: Tensor) -> list[Tensor]:
        """Split [batch, length, n * width] into n tensors of [batch, heads, length, head width]."""
        split = projected.unflatten(-1, (-1, self.shape.heads, self.shape.width // self.shape.heads))
        parts = split.unbind(2) if split.size(2) > 1 else [split.squeeze(2)]  # squeeze's gradient needs no copy
        return [part.transpose(1, 2) for part in parts]

    def _attend(
        self, query: Tensor, keys: Tensor, values: Tensor, mask: Tensor | None = None, causal: bool = False
    ) -> Tensor:
        """Return the heads' outputs side by side. `mask` marks the keys: [batch, keys] or [batch, queries, keys]."""
        mask = None if mask is None else mask[:, None] if mask.dim() == 3 else mask[:, None, None]
        return attention(query, keys, values, mask, causal).transpose(1, 2).flatten(2)


class SelfAttention(_Attention):
    def __init__(self, shape: Shape) -> None:
        super().__init__(shape)
        self.query_key_value = linear(shape.width, shape.width, maps=3)

    def _query_keys_values(self, projected: Tensor, context: Context) -> list[Tensor]:
        query, keys, values = self._heads(projected)
        if context.rotation:
            query, keys = context.rotation.apply(query), context.rotation.apply(keys)
        return [query, keys, values]

    def forward(self, x: Tensor, context: Context) -> Tensor:
        query, keys, values = self._query_keys_values(project(self.query_key_value, x), context)
        mask = None if self.shape.causal else context.mask  # padding trails the sentence, so a causal mask hides it too
        return project(self.output, self._attend(query, keys, values, mask, self.shape.causal))

    def start(self, context: Context) -> OperationState:
        assert context.memory is not None
        count, heads = context.mask.size(0), self.shape.heads
        if not fast.enabled():
            none_yet = context.memory.new_zeros(count, heads, 0, self.shape.width // heads)
            return OperationState(per_hypothesis=(none_yet, none_yet))
        cache = context.memory.new_empty(count, 2, heads, 0, self.shape.width // heads)
        return OperationState(per_hypothesis=(context.mask.new_empty(count, 0),), per_sentence=(cache,))

    def step(self, x: Tensor, state: OperationState, context: Context) -> tuple[Tensor, OperationState]:
        """Decode one position. A sentence's hypotheses share one key-value cache, and each has a mask of its entries.

        Reordering a beam then moves only the masks. Moving the keys would cost more than attending to them.
        """
        if not state.per_sentence:
            return self._plain_step(x, state, context)
        (own,), (cache,) = state
        projected = project(self.query_key_value, x.view(len(cache), -1, self.shape.width))
        query, keys, values = self._query_keys_values(projected, context)
        used, beam = own.size(1), query.size(2)
        if used + beam > cache.size(3):
            grown = cache.new_empty(*cache.shape[:3], 2 * used + _FIRST_STEPS * beam, cache.size(4))
            grown[:, :, :, :used] = cache[:, :, :, :used]
            cache = grown
        cache[:, 0, :, used : used + beam], cache[:, 1, :, used : used + beam] = keys, values
        own = torch.cat([own, torch.eye(beam, dtype=own.dtype, device=own.device).repeat(len(cache), 1)], dim=1)
        keys, values = cache[:, :, :, : used + beam].unbind(1)
        attended = self._attend(query, keys, values, own.view(len(cache), beam, -1))
        return project(self.output, attended).view(x.shape), OperationState((own,), (cache,))

    def _plain_step(self, x: Tensor, state: OperationState, context: Context) -> tuple[Tensor, OperationState]:
        """Decode one position, with separate keys and values for each hypothesis."""
        query, *new = self._query_keys_values(project(self.query_key_value, x), context)
        keys, values = (torch.cat(parts, 2) for parts in zip(state.per_hypothesis, new, strict=True))
        return project(self.output, self._attend(query, keys, values)), OperationState((keys, values))


class CrossAttention(_Attention):
    def __init__(self, shape: Shape) -> None:
        super().__init__(shape)
        self.query = linear(shape.width, shape.width)
        self.key_value = linear(shape.width, shape.width, maps=2)

    def pass_values_through(self) -> None:
        """Make the output projection invert the value projection. A random rotation gives each head all channels."""
        nn.init.orthogonal_(self.output.weight)
        self.key_value.weight.detach()[self.shape.width :] = self.output.weight.detach().T

    def forward(self, x: Tensor, context: Context) -> Tensor:
        assert context.memory is not None
        (query,) = self._heads(project(self.query, x))
        keys, values = self._heads(project(self.key_value, context.memory))
        return project(self.output, self._attend(query, keys, values, context.mask))

    def start(self, context: Context) -> OperationState:
        assert context.memory is not None
        keys, values = self._heads(project(self.key_value, context.memory))
        return OperationState(per_sentence=(keys.contiguous(), values.contiguous()))

    def step(self, x: Tensor, state: OperationState, context: Context) -> tuple[Tensor, OperationState]:
        keys, values = state.per_sentence
        # A sentence's hypotheses are treated as query positions, so its keys are stored once, not per hypothesis.
        (query,) = self._heads(project(self.query, x).view(keys.size(0), -1, self.shape.width))
        return project(self.output, self._attend(query, keys, values, context.mask)).view(x.shape), state

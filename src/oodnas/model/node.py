"""A residual block around one operation, or around a weighted mixture of them (equation 14)."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, cast

import torch
from torch import Tensor, nn

from oodnas.model.dropout import Dropout
from oodnas.model.operations import OPERATIONS
from oodnas.model.operations.base import Context, Operation, OperationState, Shape
from oodnas.settings import ModelSettings


class Node(nn.Module):
    """`x + dropout(sum_o weight_o * o(norm(x)))`, or with the norm after the sum.

    One norm and one dropout serve the whole mixture, so one-hot weights give exactly the node that
    holds the chosen operation alone.
    """

    def __init__(self, candidates: Sequence[str], settings: ModelSettings, causal: bool) -> None:
        super().__init__()
        shape = Shape(settings.width, settings.ffn, settings.heads, causal)
        self.causal = causal
        self.norm_first = settings.norm == "before"
        self.is_skip = self.norm_first and tuple(candidates) == ("identity",)
        self.norm = nn.Identity() if self.is_skip else nn.LayerNorm(settings.width)
        self.operations = nn.ModuleDict({name: OPERATIONS[name](shape) for name in candidates})
        self.dropout = Dropout(settings.dropout)

    @property
    def candidates(self) -> list[Operation]:
        return cast(list[Operation], list(self.operations.values()))

    def forward(self, x: Tensor, context: Context, weights: Tensor | None = None, compiled: bool = False) -> Tensor:
        """`weights` has one entry per candidate. A node with one candidate needs none."""
        if self.is_skip:
            return x
        # Dropout stays outside compiled code, so that a replay without it draws the same masks.
        transform = _compiled_transform() if compiled else Node._transform
        return self._leave(x, transform(self, x, context, weights))

    def _transform(self, x: Tensor, context: Context, weights: Tensor | None) -> Tensor:
        inputs = self._enter(x)
        if not self.causal and any(operation.needs_zero_padding for operation in self.candidates):
            inputs = inputs * context.mask.unsqueeze(-1)
        if weights is None:
            (operation,) = self.candidates
            return cast(Tensor, operation(inputs, context))
        return self._mix(inputs, context, weights)

    def start(self, context: Context) -> OperationState:
        (operation,) = self.candidates
        return operation.start(context)

    def step(self, x: Tensor, state: OperationState, context: Context) -> tuple[Tensor, OperationState]:
        if self.is_skip:
            return x, state
        (operation,) = self.candidates
        output, state = operation.step(self._enter(x), state, context)
        return self._leave(x, output), state

    def _enter(self, x: Tensor) -> Tensor:
        return cast(Tensor, self.norm(x)) if self.norm_first else x

    def _leave(self, x: Tensor, output: Tensor) -> Tensor:
        total: Tensor = x + self.dropout(output.to(x.dtype))  # a GPU's masks depend on the type
        return total if self.norm_first else cast(Tensor, self.norm(total))

    def _mix(self, x: Tensor, context: Context, weights: Tensor) -> Tensor:
        groups: dict[type[Operation], list[tuple[Operation, Tensor]]] = defaultdict(list)
        for operation, weight in zip(self.candidates, weights.unbind(), strict=True):
            groups[type(operation)].append((operation, weight))
        outputs, factors = [], []
        for kind, members in groups.items():
            group, group_weights = zip(*members, strict=True)
            for term in kind.mix(group, group_weights, x, context):
                outputs.append(term.output)
                factors.append(weights.new_ones(()) if term.weight is None else term.weight)
        return cast(Tensor, _WeightedSum.apply(torch.stack(factors), *outputs))  # type: ignore[no-untyped-call]


@cache
def _compiled_transform() -> Callable[..., Tensor]:
    """One graph for each kind of node and each level's choice of gradients, whatever the batch's shape."""
    from torch._dynamo import config
    from torch.fx.experimental import _config as shapes

    config.cache_size_limit = config.accumulated_cache_size_limit = 1024
    shapes.use_duck_shape = False  # or a first batch as long as it is wide would be taken as the rule
    return torch.compile(Node._transform, dynamic=True)


class _WeightedSum(torch.autograd.Function):
    """`sum_i weights[i] * outputs[i]` without a temporary per term. Twice differentiable."""

    @staticmethod
    def forward(ctx: Any, weights: Tensor, *outputs: Tensor) -> Tensor:
        ctx.save_for_backward(weights, *(outputs if ctx.needs_input_grad[0] else ()))
        total = outputs[0].to(weights.dtype) * weights[0]
        for output, weight in zip(outputs[1:], weights[1:], strict=True):
            total.addcmul_(output, weight)
        return total

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        weights, *outputs = ctx.saved_tensors
        flat = grad.reshape(-1)
        products = [flat.dot(output.reshape(-1).to(flat.dtype)) for output in outputs]
        return torch.stack(products) if products else None, *(grad * weight for weight in weights)

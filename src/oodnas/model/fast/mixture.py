"""A node's weighted sum of operations, in which operations of one class may be computed together."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, cast

import torch
from torch import Tensor

from oodnas.model.operations.base import Context, Operation


def mix(operations: Sequence[Operation], weights: Tensor, x: Tensor, context: Context) -> Tensor:
    """Return `sum_i weights[i] * operations[i](x, context)`."""
    groups: dict[type[Operation], list[tuple[Operation, Tensor]]] = defaultdict(list)
    for operation, weight in zip(operations, weights.unbind(), strict=True):
        groups[type(operation)].append((operation, weight))
    outputs, factors = [], []
    for kind, members in groups.items():
        group, group_weights = zip(*members, strict=True)
        for term in kind.mix(group, group_weights, x, context):
            outputs.append(term.output)
            factors.append(weights.new_ones(()) if term.weight is None else term.weight)
    return cast(Tensor, _WeightedSum.apply(torch.stack(factors), *outputs))  # type: ignore[no-untyped-call]


class _WeightedSum(torch.autograd.Function):
    """`sum_i weights[i] * outputs[i]` without a temporary per term. Twice differentiable."""

    @staticmethod
    def forward(ctx: Any, weights: Tensor, *outputs: Tensor) -> Tensor:
        ctx.save_for_backward(weights, *(outputs if ctx.needs_input_grad[0] else ()))
        ctx.dtypes = [output.dtype for output in outputs]
        total = outputs[0].to(weights.dtype) * weights[0]
        for output, weight in zip(outputs[1:], weights[1:], strict=True):
            total.addcmul_(output, weight)
        return total

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        weights, *outputs = ctx.saved_tensors
        flat, cast_grads = grad.reshape(-1), {dtype: grad.to(dtype) for dtype in set(ctx.dtypes)}
        products = [flat.dot(output.reshape(-1).to(flat.dtype)) for output in outputs]
        scaled = (cast_grads[dtype] * weight for dtype, weight in zip(ctx.dtypes, weights, strict=True))
        return torch.stack(products) if products else None, *scaled

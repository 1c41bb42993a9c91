"""A residual block around one operation, or around a weighted mixture of them (equation 14)."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple, TypeVar, cast

import torch
from torch import Tensor, nn

from oodnas.config.settings import ModelSettings
from oodnas.model.fast import Dropout
from oodnas.model.operations import IDENTITY, OPERATIONS
from oodnas.model.operations.base import Context, Operation, OperationState, Shape
from oodnas.model.precision import compute_dtype

Candidate = TypeVar("Candidate")


class Subset(NamedTuple):
    """The few candidates of a decision that a pass computes, and their weights."""

    indices: list[int]
    weights: Tensor


Choice = Tensor | Subset  # a plain tensor has a weight for every candidate


def computed(candidates: Sequence[Candidate], choice: Choice | None) -> tuple[list[Candidate], Tensor | None]:
    """Return the candidates that `choice` computes, and their weights."""
    if isinstance(choice, Subset):
        return [candidates[index] for index in choice.indices], choice.weights
    return list(candidates), choice


def gather(values: Tensor, indices: list[int] | None) -> Tensor:
    """Return `values[indices]`, or all values for None. Indexing by a list would make the GPU wait for a copy."""
    return values if indices is None else torch.stack([values[index] for index in indices])


class Node(nn.Module):
    """Computes `x + dropout(sum_o weight_o * o(norm(x)))`, or the same with the norm after the sum.

    One norm and one dropout serve the whole mixture, so one-hot weights give exactly the node that holds the chosen
    operation alone.
    """

    def __init__(self, candidates: Sequence[str], settings: ModelSettings, causal: bool) -> None:
        super().__init__()
        shape = Shape(settings.width, settings.ffn, settings.heads, causal)
        self.causal = causal
        self.norm_first = settings.norm == "before"
        self.is_skip = self.norm_first and tuple(candidates) == (IDENTITY,)
        self.norm = nn.Identity() if self.is_skip else nn.LayerNorm(settings.width)
        self.operations = nn.ModuleDict({name: OPERATIONS[name](shape) for name in candidates})
        self.dropout = Dropout(settings.dropout)
        self.gains: nn.Parameter | None = None  # one for each candidate, once any has been set

    @property
    def candidates(self) -> list[Operation]:
        return cast(list[Operation], list(self.operations.values()))

    @torch.no_grad()
    def set_gain(self, name: str, gain: float) -> None:
        """Scale a candidate that has no output projection. If it is the only candidate, scale the norm before it."""
        if len(self.operations) > 1:
            self.gains = nn.Parameter(torch.ones(len(self.operations))) if self.gains is None else self.gains
            self.gains[list(self.operations).index(name)] = gain
        elif self.norm_first:
            cast(nn.LayerNorm, self.norm).weight.fill_(gain)

    def forward(self, x: Tensor, context: Context, choice: Choice | None = None) -> Tensor:
        """`choice` weights the candidates. A node with one candidate needs none."""
        if self.is_skip:
            return x
        return self._add_residual(x, self._branch(x, context, choice))

    def start(self, context: Context) -> OperationState:
        (operation,) = self.candidates
        return operation.start(context)

    def step(self, x: Tensor, state: OperationState, context: Context) -> tuple[Tensor, OperationState]:
        if self.is_skip:
            return x, state
        (operation,) = self.candidates
        output, state = operation.step(self._pre_norm(x), state, context)
        return self._add_residual(x, output), state

    def _branch(self, x: Tensor, context: Context, choice: Choice | None) -> Tensor:
        x, (operations, weights) = self._pre_norm(x), computed(self.candidates, choice)
        if not self.causal and any(operation.needs_zero_padding for operation in operations):
            x = x * context.mask.unsqueeze(-1)
        if len(self.operations) == 1:
            return cast(Tensor, operations[0](x, context))
        assert weights is not None
        if self.gains is not None:
            weights = weights * gather(self.gains, choice.indices if isinstance(choice, Subset) else None)
        if len(operations) == 1:
            return cast(Tensor, operations[0](x, context) * weights[0])
        return mix(operations, weights, x.to(compute_dtype(x)), context)  # one cast serves every operation

    def _pre_norm(self, x: Tensor) -> Tensor:
        return cast(Tensor, self.norm(x)) if self.norm_first else x

    def _add_residual(self, x: Tensor, output: Tensor) -> Tensor:
        total: Tensor = x + self.dropout(output.to(x.dtype))  # cast first: a GPU's dropout masks depend on the dtype
        return total if self.norm_first else cast(Tensor, self.norm(total))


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

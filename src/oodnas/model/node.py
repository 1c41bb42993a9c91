"""A residual block around one operation, or around a weighted mixture of them (equation 14)."""

from collections.abc import Sequence
from typing import cast

import torch
from torch import Tensor, nn

from oodnas.model import fast
from oodnas.model.fast.compile import compiled
from oodnas.model.fast.dropout import Dropout
from oodnas.model.fast.fused_mixture import fused_mix
from oodnas.model.fast.mixture import mix
from oodnas.model.operations import IDENTITY, OPERATIONS
from oodnas.model.operations.base import Context, Operation, OperationState, Shape
from oodnas.model.precision import compute_dtype
from oodnas.settings import ModelSettings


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

    @property
    def candidates(self) -> list[Operation]:
        return cast(list[Operation], list(self.operations.values()))

    def forward(self, x: Tensor, context: Context, weights: Tensor | None = None, compile: bool = False) -> Tensor:
        """`weights` has one entry per candidate. A node with one candidate needs none."""
        if self.is_skip:
            return x
        # Dropout stays outside compiled code, so that a replay without it draws the same masks.
        branch = compiled(Node._branch) if compile else Node._branch
        return self._add_residual(x, branch(self, x, context, weights))

    def start(self, context: Context) -> OperationState:
        (operation,) = self.candidates
        return operation.start(context)

    def step(self, x: Tensor, state: OperationState, context: Context) -> tuple[Tensor, OperationState]:
        if self.is_skip:
            return x, state
        (operation,) = self.candidates
        output, state = operation.step(self._pre_norm(x), state, context)
        return self._add_residual(x, output), state

    def _branch(self, x: Tensor, context: Context, weights: Tensor | None) -> Tensor:
        x, operations = self._pre_norm(x), self.candidates
        if not self.causal and any(operation.needs_zero_padding for operation in operations):
            x = x * context.mask.unsqueeze(-1)
        if len(operations) == 1:
            return cast(Tensor, operations[0](x, context))
        assert weights is not None
        if fast.enabled():
            combine = fused_mix if fast.is_launch_bound(x) else mix
            return combine(operations, weights, x.to(compute_dtype(x)), context)  # one cast serves every operation
        outputs = [weight * operation(x, context) for weight, operation in zip(weights, operations, strict=True)]
        return torch.stack(outputs).sum(0)

    def _pre_norm(self, x: Tensor) -> Tensor:
        return cast(Tensor, self.norm(x)) if self.norm_first else x

    def _add_residual(self, x: Tensor, output: Tensor) -> Tensor:
        total: Tensor = x + self.dropout(output.to(x.dtype))  # a GPU's masks depend on the dtype
        return total if self.norm_first else cast(Tensor, self.norm(total))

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

Choice = Tensor | int  # a weight for each candidate, or the index of the only one that is computed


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
        """Scale a candidate that has no weights to do it with. Alone in its node, it has the norm ahead of it."""
        if len(self.operations) > 1:
            self.gains = nn.Parameter(torch.ones(len(self.operations))) if self.gains is None else self.gains
            self.gains[list(self.operations).index(name)] = gain
        elif self.norm_first:
            cast(nn.LayerNorm, self.norm).weight.fill_(gain)

    def forward(self, x: Tensor, context: Context, weights: Choice | None = None, compile: bool = False) -> Tensor:
        """A node with one candidate needs no `weights`."""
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

    def _branch(self, x: Tensor, context: Context, weights: Choice | None) -> Tensor:
        x, operations = self._pre_norm(x), self.candidates
        if isinstance(weights, int):
            operations = [operations[weights]]
        if not self.causal and any(operation.needs_zero_padding for operation in operations):
            x = x * context.mask.unsqueeze(-1)
        if len(operations) == 1:
            output: Tensor = operations[0](x, context)
            return output if self.gains is None else output * self.gains[weights]
        assert isinstance(weights, Tensor)
        weights = weights if self.gains is None else weights * self.gains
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

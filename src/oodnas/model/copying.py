"""Starting weights with which a model can copy its source before it has learned anything."""

import torch

from oodnas.model.operations.attention import CrossAttention
from oodnas.model.operations.base import Operation
from oodnas.model.seq2seq import Seq2Seq

SMALL_SCALE = 0.1


@torch.no_grad()
def start_as_copier(model: Seq2Seq) -> None:
    """Let a source embedding reach the output unchanged, where the tied table turns it back into its own token.

    Cross-attention passes on what it attends to, and the other operations start too small to drown that. What is
    left to learn is where to attend.
    """
    for operation in model.modules():
        if isinstance(operation, CrossAttention):
            operation.pass_values_through()
        elif isinstance(operation, Operation) and (projection := operation.output_projection()):
            projection.weight.mul_(SMALL_SCALE)

"""Starting weights: for copying the source, and for a fair start among a supernet's candidates."""

import torch
from torch import Tensor

from oodnas.devices import seeded
from oodnas.model.architecture import is_node
from oodnas.model.operations import IDENTITY
from oodnas.model.operations.attention import CrossAttention
from oodnas.model.operations.base import Context, Operation, Shape
from oodnas.model.operations.pointwise import FeedForward
from oodnas.model.seq2seq import Seq2Seq

SMALL_SCALE = 0.1

_PROBE = (8, 16)  # sentences, and their length
_CORRECTIONS = 3  # a gate or a softmax keeps an output from being proportional to its scale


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


@torch.no_grad()
def even_out(model: Seq2Seq, scale: float = 1.0) -> None:
    """Give each searched operation `scale` times the output of a new FFN, on normal input. FFNs stay as they are."""
    sizes = model.settings
    with seeded(0, model.device):
        x, memory = torch.randn(2, *_PROBE, sizes.width)
        context = Context(torch.ones(_PROBE, dtype=torch.bool), memory)
        wanted = scale * _size(FeedForward(Shape(sizes.width, sizes.ffn, sizes.heads, False))(x, context))
    for decision, node in (*model.encoder.nodes(), *model.decoder.nodes()):
        for name, operation in zip(node.operations, node.candidates, strict=True):
            if not is_node(decision) or name in (IDENTITY, "ffn") or not (size := _size(operation(x, context))):
                continue
            projection, gain = operation.output_projection(), wanted / size
            for _ in range(_CORRECTIONS):
                if projection is not None:
                    projection.weight.mul_(wanted / _size(operation(x, context)))
                elif len(node.operations) == 1:  # its gain will scale its input
                    gain *= wanted / _size(operation(gain * x, context))
            if projection is None:
                node.set_gain(name, gain)


def _size(output: Tensor) -> float:
    return output.square().mean().sqrt().item()

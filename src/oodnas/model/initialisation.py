"""Two initialisations: one that helps a model copy its source, and one that starts all candidates at equal scale."""

import torch
from torch import Tensor

from oodnas.model.architecture import is_node
from oodnas.model.devices import seeded
from oodnas.model.operations import IDENTITY
from oodnas.model.operations.attention import CrossAttention
from oodnas.model.operations.base import Context, Operation, Shape
from oodnas.model.operations.pointwise import FeedForward
from oodnas.model.seq2seq import Seq2Seq

SMALL_SCALE = 0.1

_PROBE = (8, 16)  # sentences, and their length
_CORRECTIONS = 3  # rescalings; with a gate or a softmax, the output is not proportional to the weights


@torch.no_grad()
def start_as_copier(model: Seq2Seq) -> None:
    """Initialise so that a source embedding reaches the output unchanged, where the tied softmax predicts its token.

    Cross-attention passes its values through, and the other operations start too small to interfere. The model then
    only has to learn where to attend.
    """
    for operation in model.modules():
        if isinstance(operation, CrossAttention):
            operation.pass_values_through()
        elif isinstance(operation, Operation) and (projection := operation.output_projection()):
            projection.weight.mul_(SMALL_SCALE)


@torch.no_grad()
def even_out(model: Seq2Seq, scale: float = 1.0) -> None:
    """Rescale each searched operation but FFNs, so its output on Gaussian input is `scale` times a new FFN's (RMS)."""
    sizes = model.settings
    with seeded(0, model.device):
        x, memory = torch.randn(2, *_PROBE, sizes.width)
        context = Context(torch.ones(_PROBE, dtype=torch.bool), memory)
        wanted = scale * _rms(FeedForward(Shape(sizes.width, sizes.ffn, sizes.heads, False))(x, context))
    for decision, node in (*model.encoder.nodes(), *model.decoder.nodes()):
        for name, operation in zip(node.operations, node.candidates, strict=True):
            if not is_node(decision) or name in (IDENTITY, "ffn") or not (size := _rms(operation(x, context))):
                continue
            projection, gain = operation.output_projection(), wanted / size
            for _ in range(_CORRECTIONS):
                if projection is not None:
                    projection.weight.mul_(wanted / _rms(operation(x, context)))
                elif len(node.operations) == 1:  # its gain will scale its input
                    gain *= wanted / _rms(operation(gain * x, context))
            if projection is None:
                node.set_gain(name, gain)


def _rms(output: Tensor) -> float:
    return output.square().mean().sqrt().item()

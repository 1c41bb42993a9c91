"""The search space (the paper's appendix B). An operation joins it by an entry in `OPERATIONS`."""

from collections.abc import Callable
from functools import partial

from oodnas.model.operations.attention import CrossAttention, SelfAttention
from oodnas.model.operations.base import Operation, Shape
from oodnas.model.operations.convolution import DynamicConvolution, SeparableConvolution, StandardConvolution
from oodnas.model.operations.pointwise import FeedForward, GatedLinearUnit, Identity

OPERATIONS: dict[str, Callable[[Shape], Operation]] = {
    "ffn": FeedForward,
    "self_attention": SelfAttention,
    "identity": Identity,
    **{f"conv_{size}": partial(StandardConvolution, size=size) for size in (1, 3)},
    **{f"sep_conv_{size}": partial(SeparableConvolution, size=size) for size in (3, 5, 7, 9, 11)},
    **{f"dyn_conv_{size}": partial(DynamicConvolution, size=size) for size in (3, 7, 11, 15)},
    "glu": GatedLinearUnit,
    "cross_attention": CrossAttention,
}
DECODER_ONLY = {"cross_attention"}


def operations_for(side: str) -> tuple[str, ...]:
    return tuple(name for name in OPERATIONS if side == "decoder" or name not in DECODER_ONLY)

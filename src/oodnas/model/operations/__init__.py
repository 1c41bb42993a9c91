"""The operations that a searched node can hold. A search space lists the ones that it uses."""

from collections.abc import Callable
from functools import partial

from oodnas.model.operations.attention import CrossAttention, SelfAttention
from oodnas.model.operations.base import Operation, Shape
from oodnas.model.operations.convolution import (
    DynamicConvolution,
    GatedConvolution,
    SeparableConvolution,
    StandardConvolution,
)
from oodnas.model.operations.pointwise import FeedForward, GatedFeedForward, GatedLinearUnit, Identity
from oodnas.plugins import Registry

IDENTITY = "identity"

OPERATIONS: Registry[Callable[[Shape], Operation]] = Registry(
    "operation",
    {
        "ffn": FeedForward,
        "self_attention": SelfAttention,
        IDENTITY: Identity,
        **{f"conv_{size}": partial(StandardConvolution, size=size) for size in (1, 3)},
        **{f"sep_conv_{size}": partial(SeparableConvolution, size=size) for size in (3, 5, 7, 9, 11)},
        **{f"dyn_conv_{size}": partial(DynamicConvolution, size=size) for size in (3, 7, 11, 15)},
        "glu": GatedLinearUnit,
        "cross_attention": CrossAttention,
        "gated_ffn": GatedFeedForward,
        **{f"gated_conv_{size}": partial(GatedConvolution, size=size) for size in (3, 5, 7)},
    },
)
DECODER_ONLY = {"cross_attention"}

"""Output heads, which turn the decoder's last hidden states into a distribution over the vocabulary."""

from collections.abc import Callable
from functools import partial

from oodnas.model.operations.base import Shape
from oodnas.model.output_heads.base import LexicalShortcut, OutputHead, Pointer, TiedSoftmax, mixed_loss
from oodnas.model.output_heads.following import Following
from oodnas.plugins import Registry

__all__ = ["OUTPUT_HEADS", "OutputHead", "Pointer", "TiedSoftmax", "mixed_loss"]

OUTPUT_HEADS: Registry[Callable[[Shape, int], OutputHead]] = Registry(
    "output head",
    {
        "softmax": TiedSoftmax,
        "pointer": Pointer,
        "lexical": partial(LexicalShortcut, TiedSoftmax),
        "lexical_pointer": partial(LexicalShortcut, Pointer),
        "following": Following,
    },
)

"""The ways in which the lexicon's offers can enter the encoder and the decoder."""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional

from oodnas.model.coverage import Offers
from oodnas.model.fast import project
from oodnas.model.linear import linear
from oodnas.model.offers import SIZES
from oodnas.model.operations.base import Context, Shape
from oodnas.plugins import Registry

_START = 0.5  # the projections' initial scale, relative to a new layer's
_TAG_SCALE = 3  # Adam moves the tags this much faster


class OfferEmbedding(nn.Module):
    """Embeds each offered piece together with what the lexicon knows of its candidate."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.tags = nn.Parameter(torch.randn(sum(SIZES.values()), width) * 0.1)

    def forward(self, offers: Offers, embedding: Tensor) -> Tensor:
        pieces = functional.embedding(offers.token[:, 0], embedding * embedding.size(1) ** 0.5)
        return pieces + offers.tags(embedding.dtype) @ (self.tags * _TAG_SCALE)


class OfferInput(nn.Module):
    """The offers enter neither stack. A subclass adds to the stacks' inputs, [sentences, rows, width]."""

    def __init__(self, shape: Shape) -> None:
        super().__init__()

    def to_encoder(self, x: Tensor, embedding: Tensor, context: Context) -> Tensor:
        return x

    def to_decoder(self, x: Tensor, context: Context) -> Tensor:
        return x


class IntoEncoder(OfferInput):
    """Each source word also carries the mean of its candidates' pieces, with more weight on the likelier ones."""

    def __init__(self, shape: Shape) -> None:
        super().__init__(shape)
        self.pieces, self.summary = OfferEmbedding(shape.width), _small_linear(shape.width)

    def to_encoder(self, x: Tensor, embedding: Tensor, context: Context) -> Tensor:
        offers = context.offers
        assert offers is not None
        is_own = offers.anchor == torch.arange(x.size(1), device=x.device)[:, None]
        weights = is_own * (offers.is_real * (offers.chance + 1).square()).to(x.dtype)
        weights = weights / weights.sum(-1, keepdim=True).clamp_min(1)
        return x + project(self.summary, weights @ self.pieces(offers, embedding))


class IntoBoth(IntoEncoder):
    """The decoder also reads, at every step, the encoder's state of the word after the one it translated last."""

    def __init__(self, shape: Shape) -> None:
        super().__init__(shape)
        self.next_word = _small_linear(shape.width)

    def to_decoder(self, x: Tensor, context: Context) -> Tensor:
        offers, coverage, memory = context.offers, context.coverage, context.memory
        assert offers is not None
        assert coverage is not None
        assert memory is not None
        anchors = (offers.anchor * (offers.leads & (offers.word == coverage.cursor))).sum(-1, keepdim=True)
        return x + project(self.next_word, memory.gather(1, anchors.expand(-1, -1, memory.size(-1)))).view_as(x)


def _small_linear(width: int) -> nn.Linear:
    layer = linear(width, width)
    layer.weight.data.mul_(_START)
    return layer


OFFER_INPUTS: Registry[Callable[[Shape], OfferInput]] = Registry(
    "way for offers to enter", {"nowhere": OfferInput, "into_encoder": IntoEncoder, "into_both": IntoBoth}
)

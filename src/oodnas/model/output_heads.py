"""Output heads, which turn the decoder's last hidden states into a distribution over the vocabulary."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional

from oodnas.model import fast
from oodnas.model.fast import log_partition, product, project, tied_softmax_loss
from oodnas.model.linear import linear
from oodnas.model.loss import Loss, smoothed_loss, token_weights
from oodnas.model.operations.base import Context, Shape
from oodnas.model.precision import second_order
from oodnas.plugins import Registry

_FLOOR = 1e-30  # keeps the logarithm of a probability finite
_SHORTCUT_START = 0.1  # the lexical shortcut's initial scale, relative to a new layer's


class OutputHead(nn.Module):
    """A subclass defines `log_probs`, which must compute each row independently of the others."""

    def __init__(self, shape: Shape, vocab_size: int) -> None:
        super().__init__()

    def log_probs(self, hidden: Tensor, embedding: Tensor, context: Context) -> Tensor:
        """Map `hidden`, [sentences, rows, width], to [sentences, rows, vocabulary], in the dtype of `embedding`.

        The rows are target positions in training, and the hypotheses of a beam in decoding.
        """
        raise NotImplementedError

    def loss(self, hidden: Tensor, embedding: Tensor, context: Context, target: Tensor, smoothing: float) -> Loss:
        """Return the loss. An override must give the same NLL as `log_probs`, but may smooth labels differently."""
        return smoothed_loss(self.log_probs(hidden, embedding, context), target, smoothing)


class TiedSoftmax(OutputHead):
    """A softmax over the products of the hidden state with the embedding table."""

    def log_probs(self, hidden: Tensor, embedding: Tensor, context: Context) -> Tensor:
        return product(hidden, embedding).log_softmax(-1, dtype=embedding.dtype)

    def loss(self, hidden: Tensor, embedding: Tensor, context: Context, target: Tensor, smoothing: float) -> Loss:
        if fast.enabled() and not second_order.get():
            return tied_softmax_loss(hidden, embedding, target, smoothing)
        return super().loss(hidden, embedding, context, target, smoothing)


class Pointer(OutputHead):
    """A learned gate mixes the tied softmax with one head of attention over the source's tokens (See et al., 2017)."""

    def __init__(self, shape: Shape, vocab_size: int) -> None:
        super().__init__(shape, vocab_size)
        self.query = linear(shape.width, shape.width)
        self.gate = linear(2 * shape.width, 1)
        nn.init.eye_(self.query.weight)  # it first points at what the decoder has attended to
        nn.init.zeros_(self.gate.weight)
        nn.init.ones_(self.gate.bias)

    def _point(self, hidden: Tensor, context: Context, dtype: torch.dtype) -> tuple[Tensor, Tensor]:
        """Return the softmax's share, [sentences, rows, 1], and each source position's, [sentences, rows, length]."""
        assert context.memory is not None
        attention = _attention(project(self.query, hidden), context, dtype)
        attended = attention.to(context.memory.dtype) @ context.memory
        gate = self.gate(torch.cat([hidden, attended.to(hidden.dtype)], -1)).to(dtype)
        return gate.sigmoid(), attention * (-gate).sigmoid()

    def log_probs(self, hidden: Tensor, embedding: Tensor, context: Context) -> Tensor:
        assert context.source is not None
        share, pointed = self._point(hidden, context, embedding.dtype)
        generated = product(hidden, embedding).softmax(-1, dtype=embedding.dtype) * share
        return (generated.scatter_add(-1, context.source[:, None].expand_as(pointed), pointed) + _FLOOR).log()

    def loss(self, hidden: Tensor, embedding: Tensor, context: Context, target: Tensor, smoothing: float) -> Loss:
        """Smooth only the softmax, so that the mixture has to be computed for the reference token alone."""
        assert context.source is not None
        share, pointed = self._point(hidden, context, embedding.dtype)
        right = (hidden * functional.embedding(target, embedding)).sum(-1)
        log_totals = _log_totals(hidden.flatten(0, 1), embedding).view_as(target)
        copied = (pointed * (context.source[:, None] == target[..., None])).sum(-1)
        weights = token_weights(target, embedding)
        nll = -((share.squeeze(-1) * (right - log_totals).exp() + copied + _FLOOR).log() * weights).sum()
        uniform = log_totals - (hidden * embedding.mean(0)).sum(-1)  # the mean of -log p over the vocabulary
        return Loss((1 - smoothing) * nll + smoothing * (uniform * weights).sum(), nll.detach())


class LexicalShortcut(OutputHead):
    """Adds the attended source embeddings to another head's input, after Nguyen and Chiang (2018).

    A word's translation then depends less on its context, which is what another domain changes.
    """

    def __init__(self, head: type[OutputHead], shape: Shape, vocab_size: int) -> None:
        super().__init__(shape, vocab_size)
        self.head = head(shape, vocab_size)
        self.query = linear(shape.width, shape.width)
        self.output = linear(shape.width, shape.width)
        nn.init.eye_(self.query.weight)
        with torch.no_grad():
            self.output.weight.mul_(_SHORTCUT_START)

    def _with_words(self, hidden: Tensor, embedding: Tensor, context: Context) -> Tensor:
        attention = _attention(project(self.query, hidden), context, embedding.dtype)
        words = attention @ context.source_embeddings(embedding)
        return hidden + project(self.output, words * hidden.size(-1) ** 0.5)

    def log_probs(self, hidden: Tensor, embedding: Tensor, context: Context) -> Tensor:
        return self.head.log_probs(self._with_words(hidden, embedding, context), embedding, context)

    def loss(self, hidden: Tensor, embedding: Tensor, context: Context, target: Tensor, smoothing: float) -> Loss:
        return self.head.loss(self._with_words(hidden, embedding, context), embedding, context, target, smoothing)


def _attention(query: Tensor, context: Context, dtype: torch.dtype) -> Tensor:
    """Return one head's weights over the encoder's output, [sentences, rows, length]."""
    assert context.memory is not None
    scores: Tensor = query @ context.memory.mT * query.size(-1) ** -0.5
    return scores.masked_fill(~context.mask[:, None], -torch.inf).softmax(-1, dtype=dtype)


def _log_totals(hidden: Tensor, embedding: Tensor) -> Tensor:
    if fast.enabled() and not second_order.get():
        return log_partition(hidden, embedding)
    return product(hidden, embedding).to(embedding.dtype).logsumexp(-1)


OUTPUT_HEADS: Registry[Callable[[Shape, int], OutputHead]] = Registry(
    "output head",
    {
        "softmax": TiedSoftmax,
        "pointer": Pointer,
        "lexical": partial(LexicalShortcut, TiedSoftmax),
        "lexical_pointer": partial(LexicalShortcut, Pointer),
    },
)

"""The interface of an output head, and the heads that need no lexicon."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from oodnas.model import fast
from oodnas.model.fast import product, project
from oodnas.model.linear import linear
from oodnas.model.loss import Loss, smoothed_loss, token_weights
from oodnas.model.operations.base import Context, Shape
from oodnas.model.precision import second_order
from oodnas.model.softmax import Copying, softmax_loss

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
        if _in_chunks():
            return softmax_loss(hidden, embedding, target, smoothing)
        return super().loss(hidden, embedding, context, target, smoothing)


class Pointing(NamedTuple):
    """A mixture of the tied softmax and a distribution over some tokens. The tensors begin [sentences, rows]."""

    hidden: Tensor
    share: Tensor  # the softmax's
    pointed: Tensor  # each token's
    tokens: Tensor  # with one row

    def log_probs(self, embedding: Tensor) -> Tensor:
        generated = product(self.hidden, embedding).softmax(-1, dtype=embedding.dtype) * self.share
        return (generated.scatter_add(-1, self.tokens.expand_as(self.pointed), self.pointed) + _FLOOR).log()

    def copying(self, target: Tensor, weight: Tensor) -> Copying:
        copied = (self.pointed * (self.tokens == target[..., None])).sum(-1)
        return Copying(self.share.squeeze(-1), copied + _FLOOR, weight)

    def loss(self, embedding: Tensor, target: Tensor, smoothing: float) -> Loss:
        """Smooth only the softmax, so that the mixture has to be computed for the reference token alone."""
        hidden, copying = self.hidden, self.copying(target, embedding.new_ones(()))
        if _in_chunks():
            return softmax_loss(hidden, embedding, target, smoothing, copying)
        right = (hidden * functional.embedding(target, embedding)).sum(-1)
        log_totals = product(hidden, embedding).to(embedding.dtype).logsumexp(-1)
        weights = token_weights(target, embedding)
        nll = -((copying.share * (right - log_totals).exp() + copying.copied).log() * weights).sum()
        uniform = log_totals - (hidden * embedding.mean(0)).sum(-1)  # the mean of -log p over the vocabulary
        return Loss((1 - smoothing) * nll + smoothing * (uniform * weights).sum(), nll.detach())


class Pointer(OutputHead):
    """A learned gate mixes the tied softmax with one head of attention over the source's tokens (See et al., 2017)."""

    def __init__(self, shape: Shape, vocab_size: int) -> None:
        super().__init__(shape, vocab_size)
        self.query = linear(shape.width, shape.width)
        self.gate = linear(2 * shape.width, 1)
        nn.init.eye_(self.query.weight)  # it first points at what the decoder has attended to
        nn.init.zeros_(self.gate.weight)
        nn.init.ones_(self.gate.bias)

    def point(self, hidden: Tensor, context: Context, dtype: torch.dtype) -> Pointing:
        assert context.source is not None
        assert context.memory is not None
        attention = _attention(project(self.query, hidden), context, dtype)
        attended = attention.to(context.memory.dtype) @ context.memory
        gate = self.gate(torch.cat([hidden, attended.to(hidden.dtype)], -1)).to(dtype)
        return Pointing(hidden, gate.sigmoid(), attention * (-gate).sigmoid(), context.source[:, None])

    def log_probs(self, hidden: Tensor, embedding: Tensor, context: Context) -> Tensor:
        return self.point(hidden, context, embedding.dtype).log_probs(embedding)

    def loss(self, hidden: Tensor, embedding: Tensor, context: Context, target: Tensor, smoothing: float) -> Loss:
        return self.point(hidden, context, embedding.dtype).loss(embedding, target, smoothing)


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


def _in_chunks() -> bool:
    return fast.enabled() and not second_order.get()


def mixed_loss(
    heads: Sequence[OutputHead],
    weights: Tensor,
    hidden: Tensor,
    embedding: Tensor,
    context: Context,
    target: Tensor,
    smoothing: float,
) -> Loss:
    """Return the weighted sum of the heads' losses. The pointer and the plain softmax share their logits."""
    left, terms = dict(zip(heads, weights.unbind(), strict=True)), []
    plain, pointer = (next((head for head in heads if type(head) is kind), None) for kind in (TiedSoftmax, Pointer))
    if plain and isinstance(pointer, Pointer) and _in_chunks():
        both = (left.pop(plain) + (own := left.pop(pointer))).clamp_min(_FLOOR)
        copying = pointer.point(hidden, context, embedding.dtype).copying(target, own / both)
        terms.append((both, softmax_loss(hidden, embedding, target, smoothing, copying)))
    terms += [(weight, head.loss(hidden, embedding, context, target, smoothing)) for head, weight in left.items()]
    smoothed, nll = (torch.stack([weight * loss[part] for weight, loss in terms]).sum() for part in (0, 1))
    return Loss(smoothed, nll.detach())

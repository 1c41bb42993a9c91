"""Output heads, which turn the decoder's last hidden states into a distribution over the vocabulary."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from oodnas.model.fast import Dropout, is_fused, product, project
from oodnas.model.linear import linear
from oodnas.model.loss import Copying, Loss, smoothed_loss, softmax_loss, token_weights
from oodnas.model.offer_inputs import OfferEmbedding
from oodnas.model.offers import SIZES, Field
from oodnas.model.operations.base import Context, Shape
from oodnas.plugins import Registry

_FLOOR = 1e-30  # keeps the logarithm of a probability finite
_SHORTCUT_START = 0.1  # the lexical shortcut's initial scale, relative to a new layer's
_BACK, _AHEAD = 4, 7  # longer jumps from the cursor share a bias, in words
_JUMPS = _BACK + _AHEAD + 1
_SKIPS, _IDLE = 5, 4  # so do larger numbers of skipped words, and of tokens since the last translated word
_FACTS = 6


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
        if is_fused():
            return softmax_loss(hidden, embedding, target, smoothing)
        return super().loss(hidden, embedding, context, target, smoothing)


class Pointing(NamedTuple):
    """A mixture of the tied softmax and a distribution over some tokens. The tensors begin [sentences, rows]."""

    hidden: Tensor
    share: Tensor  # the softmax's
    pointed: Tensor  # each token's
    tokens: Tensor  # with one row

    def copying(self, target: Tensor, weight: Tensor) -> Copying:
        copied = (self.pointed * (self.tokens == target[..., None])).sum(-1)
        return Copying(self.share.squeeze(-1), copied + _FLOOR, weight)


class PointingHead(OutputHead):
    """A head that mixes the tied softmax with copying. A subclass defines `point`."""

    def point(self, hidden: Tensor, embedding: Tensor, context: Context) -> Pointing:
        raise NotImplementedError

    def log_probs(self, hidden: Tensor, embedding: Tensor, context: Context) -> Tensor:
        hidden, share, pointed, tokens = self.point(hidden, embedding, context)
        generated = product(hidden, embedding).softmax(-1, dtype=embedding.dtype) * share
        return (generated.scatter_add(-1, tokens.expand_as(pointed), pointed) + _FLOOR).log()

    def loss(self, hidden: Tensor, embedding: Tensor, context: Context, target: Tensor, smoothing: float) -> Loss:
        """Smooth only the softmax, so that the mixture has to be computed for the reference token alone."""
        pointing = self.point(hidden, embedding, context)
        hidden, copying = pointing.hidden, pointing.copying(target, embedding.new_ones(()))
        if is_fused():
            return softmax_loss(hidden, embedding, target, smoothing, copying)
        right = (hidden * functional.embedding(target, embedding)).sum(-1)
        log_totals = product(hidden, embedding).to(embedding.dtype).logsumexp(-1)
        weights = token_weights(target, embedding)
        nll = -((copying.share * (right - log_totals).exp() + copying.copied).log() * weights).sum()
        uniform = log_totals - (hidden * embedding.mean(0)).sum(-1)  # the mean of -log p over the vocabulary
        return Loss((1 - smoothing) * nll + smoothing * (uniform * weights).sum(), nll.detach())


class Pointer(PointingHead):
    """A learned gate mixes the tied softmax with one head of attention over the source's tokens (See et al., 2017)."""

    def __init__(self, shape: Shape, vocab_size: int) -> None:
        super().__init__(shape, vocab_size)
        self.query = linear(shape.width, shape.width)
        self.gate = linear(2 * shape.width, 1)
        nn.init.eye_(self.query.weight)  # it first points at what the decoder has attended to
        nn.init.zeros_(self.gate.weight)
        nn.init.ones_(self.gate.bias)

    def point(self, hidden: Tensor, embedding: Tensor, context: Context) -> Pointing:
        assert context.source is not None
        assert context.memory is not None
        attention = _attention(project(self.query, hidden), context, embedding.dtype)
        attended = attention.to(context.memory.dtype) @ context.memory
        gate = self.gate(torch.cat([hidden, attended.to(hidden.dtype)], -1)).to(embedding.dtype)
        return Pointing(hidden, gate.sigmoid(), attention * (-gate).sigmoid(), context.source[:, None])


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


class Following(PointingHead):
    """A pointer over the offers' pieces, mixed with the softmax. It looks twice: to read what comes next, and to copy.

    Each look is biased by where a piece stands: whether it begins or continues a candidate, whether its word is
    translated already, how far that is from the cursor, and how many words before it are still untranslated.
    """

    def __init__(self, shape: Shape, vocab_size: int) -> None:
        super().__init__(shape, vocab_size)
        width = shape.width
        self.pieces, self.from_source, self.norm = OfferEmbedding(width), linear(width, width), nn.LayerNorm(width)
        self.prior: Tensor
        self.register_buffer("prior", _prior(), persistent=False)
        self.queries = nn.ModuleList(linear(width, width) for _ in range(2))
        self.biases = nn.ModuleList(linear(width, len(self.prior)) for _ in range(2))
        self.idle = nn.Parameter(torch.zeros(_IDLE, width))
        self.up, self.down = linear(2 * width + _FACTS, 2 * width), linear(2 * width, width)
        self.gate, self.dropout = linear(2 * width + _FACTS, 1), Dropout(shape.dropout)
        for layer, scale in ((self.gate, 0), (self.biases, 0), (self.queries, 0.3), (self.down, 0.1)):
            for parameter in layer.parameters():  # it starts by following the prior
                parameter.data.mul_(scale)

    def keys(self, embedding: Tensor, context: Context) -> Tensor:
        """Return each offered piece's key: its own embedding, and the encoder's state of its word."""
        assert context.offers is not None
        assert context.memory is not None
        anchors = context.offers.anchor.mT.expand(-1, -1, embedding.size(1))
        words = project(self.from_source, context.memory).gather(1, anchors)
        keys: Tensor = self.norm(words + self.pieces(context.offers, embedding))
        return keys.to(context.memory.dtype)

    def point(self, hidden: Tensor, embedding: Tensor, context: Context) -> Pointing:
        offers, coverage, dtype = context.offers, context.coverage, embedding.dtype
        assert offers is not None
        assert coverage is not None
        keys = self.keys(embedding, context) if context.offer_keys is None else context.offer_keys
        jump = (offers.first_word - coverage.cursor).clamp(-_BACK, _AHEAD)
        is_due = offers.is_major & ~coverage.covered
        due = (is_due & offers.leads).cumsum(-1, dtype=torch.int32)
        states = (2 * ~offers.begins - coverage.is_open.int()) * 2 + coverage.covered
        places = states * _JUMPS + (jump + _BACK)
        skips = (due - is_due.int()).clamp_max(_SKIPS - 1) + (coverage.covered * _SKIPS + 6 * _JUMPS)
        likely = torch.where(offers.is_real, 1.5 * ((offers.chance + 1.5) / SIZES[Field.CHANCE]).log(), -torch.inf)
        facts = [fact.to(dtype) for fact in (coverage.is_open, coverage.covered, jump == 0)]
        left = (due[..., -1:] - 1).to(dtype)  # the end of the sentence is always due

        def look(hidden: Tensor, turn: int) -> tuple[Tensor, Tensor]:
            biases = self.prior + 2 * self.biases[turn](hidden).to(dtype)
            scores = (project(self.queries[turn], hidden) * keys.size(-1) ** -0.5).to(keys.dtype) @ keys.mT
            attention = (biases.gather(-1, places) + biases.gather(-1, skips.long()) + scores + likely).softmax(-1)
            seen = [(attention * fact).sum(-1, keepdim=True) for fact in facts]
            seen += [attention.square().sum(-1, keepdim=True), (left + 1).log(), (left == 0).to(dtype)]
            read = attention.to(keys.dtype) @ keys
            return attention, torch.cat([hidden, read.to(hidden.dtype), 2 * torch.cat(seen, -1).to(hidden.dtype)], -1)

        hidden = hidden + functional.embedding(coverage.idle.squeeze(-1).clamp_max(_IDLE - 1), 3 * self.idle)
        change = project(self.down, functional.gelu(project(self.up, look(hidden, 0)[1])))
        hidden = hidden + self.dropout(change.to(hidden.dtype))
        attention, seen = look(hidden, 1)
        gate = self.gate(seen).to(dtype)
        return Pointing(hidden, gate.sigmoid(), attention * (-gate).sigmoid(), offers.token)


def _prior() -> Tensor:
    """Return the biases before training: go on with a candidate, or else begin one for the next untranslated word."""
    jumps = torch.arange(-_BACK, _AHEAD + 1)
    begins = (jumps == 0) * 1.0 - 1.3 * (jumps.abs() + (jumps < 0) + 1.0).log()
    continues = 5 - 1.3 * ((jumps + 0.5).abs() + 1).log()
    skips = -0.5 * torch.arange(_SKIPS)
    return torch.cat([begins, begins - 3, continues, continues, begins - 4, begins - 6, skips, 0 * skips])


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
    if plain and isinstance(pointer, Pointer) and is_fused():
        both = (left.pop(plain) + (own := left.pop(pointer))).clamp_min(_FLOOR)
        copying = pointer.point(hidden, embedding, context).copying(target, own / both)
        terms.append((both, softmax_loss(hidden, embedding, target, smoothing, copying)))
    terms += [(weight, head.loss(hidden, embedding, context, target, smoothing)) for head, weight in left.items()]
    smoothed, nll = (torch.stack([weight * loss[part] for weight, loss in terms]).sum() for part in (0, 1))
    return Loss(smoothed, nll.detach())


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

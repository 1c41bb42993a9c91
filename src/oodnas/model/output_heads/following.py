"""The output head that follows the lexicon's offers."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from oodnas.model.coverage import Coverage, Offers
from oodnas.model.fast import Dropout, project
from oodnas.model.linear import linear
from oodnas.model.loss import Loss
from oodnas.model.offer_inputs import OfferEmbedding
from oodnas.model.offers import SIZES, Field
from oodnas.model.operations.base import Context, Shape
from oodnas.model.output_heads.base import OutputHead, Pointing
from oodnas.model.tokens import EOS

_BACK, _AHEAD = 4, 7  # longer jumps from the cursor share a bias, in words
_JUMPS = _BACK + _AHEAD + 1
_SKIPS, _IDLE = 5, 4  # so do larger numbers of skipped words, and of tokens since the last translated word
_FACTS = 6
_SKIP_COST, _IDLE_COST, _FREE_TOKENS = 2.0, 1.0, 2  # nats, nats and tokens; chosen on German validation text


class Following(OutputHead):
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

    def _point(self, hidden: Tensor, embedding: Tensor, context: Context) -> Pointing:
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

    def log_probs(self, hidden: Tensor, embedding: Tensor, context: Context) -> Tensor:
        return self._point(hidden, embedding, context).log_probs(embedding)

    def loss(self, hidden: Tensor, embedding: Tensor, context: Context, target: Tensor, smoothing: float) -> Loss:
        return self._point(hidden, embedding, context).loss(embedding, target, smoothing)


def skipping_costs(offers: Offers, coverage: Coverage, like: Tensor) -> Tensor:
    """Return what decoding adds to each token's log-probability, [sentences, rows, vocabulary] as `like` is.

    A network passes over the words that it is unsure of. So beginning a candidate, or ending the sentence, costs for
    each word that this skips. A token outside the offers costs more the longer no word has been translated.
    """
    is_due = offers.is_major & ~coverage.covered & (offers.word >= coverage.cursor)
    skipped = ((is_due & offers.leads).cumsum(-1, dtype=torch.int32) - is_due.int() - offers.span).clamp_min(0)
    elsewhere = _IDLE_COST * (coverage.idle - _FREE_TOKENS).clamp_min(0).to(like.dtype)
    costs = _SKIP_COST * (skipped * ~coverage.is_open).to(like.dtype)
    costs = torch.where(offers.is_major | (offers.token == EOS), costs, torch.minimum(costs, elsewhere + _SKIP_COST))
    is_near = (offers.first_word - coverage.cursor).abs() <= offers.reach
    tokens = offers.token * (coverage.is_open | (offers.begins & ~coverage.covered & is_near))  # or else PAD
    return (-elsewhere).expand_as(like).scatter_reduce(-1, tokens, -costs, "amax", include_self=False)


def _prior() -> Tensor:
    """Return the biases before training: go on with a candidate, or else begin one for the next untranslated word."""
    jumps = torch.arange(-_BACK, _AHEAD + 1)
    begins = (jumps == 0) * 1.0 - 1.3 * (jumps.abs() + (jumps < 0) + 1.0).log()
    continues = 5 - 1.3 * ((jumps + 0.5).abs() + 1).log()
    skips = -0.5 * torch.arange(_SKIPS)
    return torch.cat([begins, begins - 3, continues, continues, begins - 4, begins - 6, skips, 0 * skips])

"""Following a translation through the lexicon's offers: which words it has translated, and which comes next.

Nothing here is learned. A word is translated once the translation has spelled the stem of one of its candidates.
"""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from oodnas.model.offers import SIZES, Field
from oodnas.model.tokens import BOS, EOS, PAD

_REACH = 4  # words. A common word that is written further from its place is taken for another
_FAR = 2**14
_SKIP_COST, _IDLE_COST, _FREE_TOKENS = 2.0, 1.0, 2  # nats, nats and tokens; chosen on German validation text


class Coverage(NamedTuple):
    """The tensors are [sentences, rows, pieces or 1]. The rows are target positions, or a beam's hypotheses."""

    is_open: Tensor  # the piece continues the candidate that is being written
    covered: Tensor  # its word is translated
    cursor: Tensor  # the word after the one that was translated last
    idle: Tensor  # how many tokens were written since


class Offers:
    """The offers' fields, each [sentences, 1, pieces]."""

    def __init__(self, table: Tensor) -> None:
        self.table = table
        fields = table.permute(2, 0, 1)[:, :, None].contiguous()
        self.token, self.anchor, self.chance = fields[Field.TOKEN], fields[Field.ANCHOR], fields[Field.CHANCE]
        self.word, self.span, depth = (fields[field].int() for field in (Field.WORD, Field.SPAN, Field.DEPTH))
        self.is_real, self.begins = self.token != PAD, depth == 0
        self.is_major = self.is_real & (fields[Field.MINOR] == 0)
        self.first_word = self.word - self.span
        self.leads = self.is_real & (self.word != functional.pad(self.word, (1, 0), value=-1)[..., :-1])
        self.reach = torch.where(self.is_major, _FAR, _REACH).int()
        self._completes, self._merit = fields[Field.COMPLETES] == 1, depth + 2 * self.span

    def tags(self, dtype: torch.dtype) -> Tensor:
        """Return the fields from KIND on, one-hot: [sentences, pieces, all their sizes]."""
        values = torch.arange(max(SIZES.values()), device=self.table.device)
        return torch.cat([self.table[..., field, None] == values[:size] for field, size in SIZES.items()], -1).to(dtype)

    def start(self) -> Coverage:
        nothing, zero = torch.zeros_like(self.is_real), torch.zeros_like(self.word[..., :1])
        return Coverage(nothing, nothing, zero, zero)

    def advance(self, before: Coverage, token: Tensor) -> Coverage:
        """Write `token`, [sentences, rows, 1]. If it completes several candidates, the nearest and longest counts."""
        matches = (self.token == token) & (self.begins | before.is_open)
        jump = self.first_word - before.cursor
        distance = torch.maximum(jump, -1 - jump)
        counts = matches & self._completes & ~before.covered & (distance <= self.reach)
        merit, best = ((self._merit + _FAR - distance) * counts).max(-1, keepdim=True)
        hit = merit > 0
        first, last = (word.expand_as(counts).gather(-1, best) for word in (self.first_word, self.word))
        return Coverage(
            functional.pad(matches, (1, 0))[..., :-1] & ~self.begins,
            before.covered | (hit & (self.word >= first) & (self.word <= last)),
            torch.where(hit, last + 1, before.cursor),
            (before.idle + 1) * ~(hit | (token == BOS)),
        )

    def along(self, target: Tensor) -> Coverage:
        """Return the coverage before each token of `target`."""
        states = [self.start()]
        for token in target[:, :-1, None, None].unbind(1):
            states.append(self.advance(states[-1], token))
        return Coverage(*(torch.cat(part, 1) for part in zip(*states, strict=True)))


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

"""Judging a model on held-out text: its loss, and how much it relies on the source."""

from collections.abc import Callable

import torch
from torch import Tensor

from oodnas.data.batching import Batch, single_pass
from oodnas.data.token_store import TokenPairs
from oodnas.model.seq2seq import Mixture, Trainable
from oodnas.model.tokens import PAD

_LATE_GAIN = 0.02  # the relative fall in loss, over the last third of training, that counts as still improving


def mean_nll(
    model: Trainable,
    pairs: TokenPairs,
    batch_tokens: int,
    mixture: Mixture | None = None,
    shift: Callable[[Batch], Tensor] | None = None,
) -> float:
    """Return the loss in nats per target token."""
    total = 0.0
    with model.evaluating():
        for batch in single_pass(pairs, batch_tokens, model.device):
            nll = model(*batch.arguments(0.0, mixture, shift(batch) if shift else None)).nll
            total += (nll * (batch.target != PAD).sum()).item()
    return total / len(pairs.target.tokens)


def is_still_improving(losses: dict[int, float]) -> bool | None:
    """Whether the validation losses, by step, were still falling. The small gain from lr decay does not count."""
    last = max(losses, default=0)
    if not (earlier := [loss for step, loss in losses.items() if 3 * step <= 2 * last]):
        return None
    return losses[last] < (1 - _LATE_GAIN) * min(earlier)


def nll_and_reliance(
    model: Trainable, batch: Batch, mixture: Mixture | None = None, shift: Tensor | None = None
) -> tuple[Tensor, Tensor]:
    """Return the NLL and the reliance: how much the NLL rises when each target is given its neighbour's source.

    This measures the current micro-batch, but takes the neighbours from the whole batch.
    """

    def nll(offset: int) -> Tensor:
        moved = batch.changed(lambda tensor: tensor.roll(offset, 0))._replace(target=batch.target)
        loss: Tensor = model(*moved.arguments(0.0, mixture, None if shift is None else shift.roll(offset, 0))).nll
        return loss

    own = nll(0)
    return own, nll(1) - own


def mean_nll_and_reliance(
    model: Trainable,
    pairs: TokenPairs,
    batch_tokens: int,
    pass_tokens: int | None = None,
    mixture: Mixture | None = None,
) -> tuple[float, float]:
    """Return the mean NLL and the mean reliance, in nats per target token."""
    totals = torch.zeros(2, device=model.device)
    with model.evaluating():
        for batch in single_pass(pairs, batch_tokens, model.device, pass_tokens):
            for index, weight in enumerate(batch.weights):
                part = batch._replace(micro_batch=index)
                both = nll_and_reliance(model, part, mixture)
                totals += torch.stack(both) * weight * (batch.target != PAD).sum()
    nll, reliance = (totals / len(pairs.target.tokens)).tolist()
    return nll, reliance

"""A model's loss on held-out text."""

from oodnas.data.batching import single_pass
from oodnas.data.token_store import TokenPairs
from oodnas.model.seq2seq import Seq2Seq
from oodnas.model.stack import Mixture
from oodnas.tokens import PAD

_LATE_GAIN = 0.02  # of the loss, over the last third of training


def mean_nll(model: Seq2Seq, pairs: TokenPairs, batch_tokens: int, mixture: Mixture | None = None) -> float:
    """Return the loss in nats per target token."""
    total = 0.0
    with model.evaluating():
        for batch in single_pass(pairs, batch_tokens, model.device):
            total += (model(batch.source, batch.target, 0.0, mixture).nll * (batch.target != PAD).sum()).item()
    return total / len(pairs.target.tokens)


def is_still_improving(losses: dict[int, float]) -> bool | None:
    """Judge the validation losses, by step. A falling rate always brings a last small gain, which does not count."""
    last = max(losses, default=0)
    if not (earlier := [loss for step, loss in losses.items() if 3 * step <= 2 * last]):
        return None
    return losses[last] < (1 - _LATE_GAIN) * min(earlier)

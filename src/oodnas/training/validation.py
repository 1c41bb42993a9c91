"""A model's loss on held-out text."""

from oodnas.data.batching import single_pass
from oodnas.data.token_store import TokenPairs
from oodnas.model.seq2seq import Seq2Seq
from oodnas.model.stack import Mixture
from oodnas.tokens import PAD


def mean_nll(model: Seq2Seq, pairs: TokenPairs, batch_tokens: int, mixture: Mixture | None = None) -> float:
    """Return the loss in nats per target token."""
    total = 0.0
    with model.evaluating():
        for batch in single_pass(pairs, batch_tokens, model.device):
            total += (model(batch.source, batch.target, 0.0, mixture).nll * (batch.target != PAD).sum()).item()
    return total / len(pairs.target.tokens)

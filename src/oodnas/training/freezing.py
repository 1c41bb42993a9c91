"""Keeping the embeddings that fine-tuning has nothing to teach."""

import numpy as np
import torch

from oodnas.data.token_store import TokenPairs
from oodnas.model.seq2seq import Seq2Seq


def freeze_unseen_pieces(model: Seq2Seq, pairs: TokenPairs) -> None:
    """The softmax only ever pushes those pieces down, and Adam makes full steps of their tiny gradients."""
    seen = np.zeros((len(model.embedding), 1), bool)
    seen[pairs.source.tokens] = seen[pairs.target.tokens] = True
    mask = torch.from_numpy(seen).to(model.device)
    model.embedding.register_hook(lambda grad: grad * mask)

"""The perturbation delta, which is added to source embeddings. Padding is never perturbed."""

import torch
from torch import Tensor, nn

from oodnas.data.batching import Batch
from oodnas.settings import PerturbationSettings
from oodnas.tokens import PAD


class TokenPerturbation(nn.Module):
    """One vector for each entry of the vocabulary."""

    def __init__(self, embedding: Tensor, settings: PerturbationSettings) -> None:
        super().__init__()
        # Slightly off zero, where a distance has no useful gradient.
        self.table = nn.Parameter(torch.randn_like(embedding) * settings.init_std)

    def forward(self, batch: Batch) -> Tensor:
        """[sentences, length, width]"""
        return nn.functional.embedding(batch.source, self.table) * (batch.source != PAD)[..., None]

"""Measurements that show what the perturbation really does."""

import torch
from torch import Tensor

from oodnas.data.batching import Batch
from oodnas.model.seq2seq import Mixture, Seq2Seq
from oodnas.search.discrepancy import MaximumMeanDiscrepancy, pool
from oodnas.tokens import PAD


def describe_shift(
    model: Seq2Seq, mixture: Mixture | None, batch: Batch, shift: Tensor, mmd: MaximumMeanDiscrepancy
) -> dict[str, float]:
    with model.evaluating():
        clean_nll, shifted_nll = (model(batch.source, batch.target, 0.0, mixture, s).nll for s in (None, shift))
        embedded, real = model.embed(batch.source), batch.source != PAD
        clean, shifts = pool(embedded, real), shift[real]
        energy = shifts.square().sum(1).mean().clamp_min(torch.finfo(shifts.dtype).tiny)
        values = {
            "nll_gap": shifted_nll - clean_nll,
            "mmd": mmd.between(clean, clean + pool(shift, real), skip_partners=True),
            "size": shifts.norm() / embedded[real].norm(),
            "common_share": shifts.mean(0).square().sum() / energy,
        }
    return {f"shift/{name}": value.item() for name, value in values.items()}

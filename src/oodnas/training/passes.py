"""Gradient accumulation and data parallelism, which are one thing: a sum over a batch's parts."""

from collections.abc import Callable

import torch
from torch import Tensor

from oodnas import team
from oodnas.data.batching import Batch
from oodnas.devices import seeded

Metrics = dict[str, Tensor]
Vector = list[Tensor]


def mean_over_parts(batch: Batch, compute: Callable[[Batch], tuple[Metrics, Vector]]) -> tuple[Metrics, Vector]:
    """What `compute` gives, averaged over the parts by their real target tokens. Every process gets the result.

    Each part's dropout has its own seed, so the result does not depend on which process took which part.
    """
    count = len(batch.shares)
    if count == 1 and team.size() == 1:
        return compute(batch)
    seed = int(torch.randint(2**62, ()).numpy())
    mine = [(part, batch.shares[part]) for part in range(team.rank(), count, team.size())]
    total: Vector = []
    for part, share in mine or [(0, 0.0)]:  # a process with no sentences still joins the sum
        with seeded(seed + part, batch.source.device):
            metrics, vector = compute(batch._replace(part=part))
        if total:
            torch._foreach_add_(total, [*metrics.values(), *vector], alpha=share)
        else:
            total = list(torch._foreach_mul([*metrics.values(), *vector], share))
        del vector
    total = team.total(total)
    return {name: value.clone() for name, value in zip(metrics, total, strict=False)}, total[len(metrics) :]

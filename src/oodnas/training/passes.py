"""Gradient accumulation and data parallelism, both implemented as a weighted sum over micro-batches."""

from collections.abc import Callable

import torch
from torch import Tensor

from oodnas.data.batching import Batch
from oodnas.model import distributed
from oodnas.model.devices import seeded

Metrics = dict[str, Tensor]
Vector = list[Tensor]  # a set of variables, or a gradient for them


def mean_over_micro_batches(batch: Batch, compute: Callable[[Batch], tuple[Metrics, Vector]]) -> tuple[Metrics, Vector]:
    """Average what `compute` returns over the micro-batches, by their target tokens. Every process gets the result.

    Each micro-batch's dropout has its own seed, so the result does not depend on which process took which.
    """
    count = len(batch.weights)
    if count == 1 and distributed.world_size() == 1:
        return compute(batch)
    seed = int(torch.randint(2**62, ()).numpy())
    mine = [(index, batch.weights[index]) for index in range(distributed.rank(), count, distributed.world_size())]
    total: Vector = []
    for index, weight in mine or [(0, 0.0)]:  # a process with no sentences still joins the sum
        with seeded(seed + index, batch.source.device):
            metrics, vector = compute(batch._replace(micro_batch=index))
        if total:
            torch._foreach_add_(total, [*metrics.values(), *vector], alpha=weight)
        else:
            total = list(torch._foreach_mul([*metrics.values(), *vector], weight))
        del vector
    total = distributed.all_reduce_sum(total)
    return {name: value.clone() for name, value in zip(metrics, total, strict=False)}, total[len(metrics) :]

"""Attention over short sentences, where the CPU's fused kernel spends its time on overhead."""

import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention

from oodnas.model import fast

_SMALL = 256  # keys times head width


def attention(query: Tensor, keys: Tensor, values: Tensor, mask: Tensor | None, is_causal: bool) -> Tensor:
    """Return `scaled_dot_product_attention` of tensors shaped [batch, heads, length, head width]."""
    eager_cpu = query.is_cpu and not torch.compiler.is_compiling() and fast.enabled()
    if not (eager_cpu and query.size(2) > 1 and keys.size(2) * keys.size(3) <= _SMALL):
        return scaled_dot_product_attention(query, keys, values, mask, is_causal=is_causal)
    scores = (query @ keys.contiguous().mT).mul_(query.size(-1) ** -0.5)
    if is_causal:
        scores.add_(scores.new_full(scores.shape[-2:], -torch.inf).triu_(1))
    elif mask is not None:
        scores.add_(scores.new_zeros(mask.shape).masked_fill_(~mask, -torch.inf))
    return scores.softmax(-1) @ values

"""Attention by plain products, where the CPU's fused kernel is slower: over short sentences, and in bf16."""

import torch
from torch import Tensor
from torch.nn import functional

from oodnas import capabilities
from oodnas.model import fast

_SMALL = 256  # keys times head width
_BF16_LANES = 32  # a softmax takes the keys past a multiple of this one at a time
_WIDEST_PADDED = 32  # head width; beyond it, spare keys would take too much memory


def attention(query: Tensor, keys: Tensor, values: Tensor, mask: Tensor | None, is_causal: bool) -> Tensor:
    """Return `scaled_dot_product_attention` of tensors shaped [batch, heads, length, head width]."""
    is_small = keys.size(2) * keys.size(3) <= _SMALL
    in_bf16 = query.dtype == torch.bfloat16 and capabilities.has_bf16_instructions()
    if not (query.is_cpu and fast.enabled() and query.size(2) > 1 and (is_small or in_bf16)):
        return functional.scaled_dot_product_attention(query, keys, values, mask, is_causal=is_causal)
    count = keys.size(2)
    if spare := -count % _BF16_LANES if in_bf16 and keys.size(3) <= _WIDEST_PADDED else 0:
        keys, values = (functional.pad(part, (0, 0, 0, spare)) for part in (keys, values))
        mask = functional.pad(keys.new_ones(count, dtype=torch.bool) if mask is None else mask, (0, spare))
    scores = (query @ keys.contiguous().mT).mul_(query.size(-1) ** -0.5)
    if is_causal:  # which hides the spare keys too
        scores.add_(scores.new_full(scores.shape[-2:], -torch.inf).triu_(1))
    elif mask is not None:
        scores.add_(scores.new_zeros(mask.shape).masked_fill_(~mask, -torch.inf))
    dtype = torch.float32 if in_bf16 and keys.size(2) < _BF16_LANES else scores.dtype
    return scores.softmax(-1, dtype=dtype).to(values.dtype) @ values

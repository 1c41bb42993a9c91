"""A node's weighted sum in few, wide kernels. A GPU wants that: it is bound by launches, not by arithmetic.

One product computes every operation's first projection, one convolution all the separable filters, and one
reduction the weighted sum. An operation of a class that is not known here is simply called.
"""

from collections.abc import Sequence
from functools import cache
from typing import cast

import torch
from torch import Tensor, nn
from torch.nn import functional

from oodnas.model.fast.casts import cast_together
from oodnas.model.fast.convolution import dynamic_convolution
from oodnas.model.fast.linear import product
from oodnas.model.operations.attention import CrossAttention, SelfAttention
from oodnas.model.operations.base import Context, Operation
from oodnas.model.operations.convolution import DynamicConvolution, SeparableConvolution, StandardConvolution
from oodnas.model.operations.pointwise import FeedForward, GatedLinearUnit, Identity

_FIRST_PROJECTIONS: dict[type[Operation], str] = {
    FeedForward: "expand",
    GatedLinearUnit: "value_and_gate",
    SelfAttention: "query_key_value",
    CrossAttention: "query",
    DynamicConvolution: "predict",
}


def fused_mix(operations: Sequence[Operation], weights: Tensor, x: Tensor, context: Context) -> Tensor:
    """Return `sum_i weights[i] * operations[i](x, context)`. `x` has the dtype that products are computed in."""
    dynamic = [operation for operation in operations if type(operation) is DynamicConvolution]
    separable = [operation for operation in operations if type(operation) is SeparableConvolution]
    others = [one for one in operations if type(one) not in (DynamicConvolution, SeparableConvolution, Identity)]
    order = tuple(map(list(operations).index, [*others, *separable, *dynamic]))
    weights, layers = weights.index_select(0, _indices(order, x.device)), _Layers(operations, x.dtype)
    summed, of_dynamic = weights.split([len(order) - len(dynamic), len(dynamic)])

    firsts = {one: layer for one in [*others, *dynamic] if (layer := _first_projection(one))}
    widths = [layer.out_features for one, layer in firsts.items() if one not in dynamic]
    if firsts:
        wide = product(x, *(torch.cat(parts) for parts in zip(*map(layers.of, firsts.values()), strict=True)))
        *pieces, kernel_logits = wide.split([*widths, wide.size(-1) - sum(widths)], dim=-1)
    projected = dict(zip(firsts, pieces, strict=False)) if firsts else {}

    outputs = [_finish(one, projected.get(one), x, context, layers)[None] for one in others]
    outputs += [_separable(separable, x, layers)] if separable else []
    total = _weighted_sum(summed, torch.cat(outputs)) if outputs else None
    if not dynamic:
        return cast(Tensor, total)
    averaged = _dynamic(dynamic, kernel_logits, of_dynamic, x)
    return averaged if total is None else total + averaged


def _weighted_sum(weights: Tensor, outputs: Tensor) -> Tensor:
    """In bf16, one product would round the weights and their gradient, whose small differences steer the search."""
    if weights.dtype == outputs.dtype:
        return (weights[None] @ outputs.flatten(1)).view(outputs.shape[1:])
    return (weights[:, None, None, None] * outputs).sum(0)


def _aligned(x: Tensor) -> Tensor:
    """A GPU's attention kernels need every row to start on a multiple of 16 bytes, which a slice's may not."""
    is_aligned = all(offset * x.element_size() % 16 == 0 for offset in (int(x.storage_offset()), *x.stride()[:-1]))
    return x if is_aligned else x.clone(memory_format=torch.contiguous_format)


class _Layers:
    """The weights of the known operations' linear layers, cast in one launch."""

    def __init__(self, operations: Sequence[Operation], dtype: torch.dtype) -> None:
        known = (*_FIRST_PROJECTIONS, StandardConvolution, SeparableConvolution)
        layers = [part for one in operations if type(one) in known for part in one.children()]
        tensors = iter(cast_together([tensor for layer in layers for tensor in layer.parameters()], dtype))
        self._tensors = {layer: (next(tensors), next(tensors)) for layer in layers}

    def of(self, layer: nn.Module) -> tuple[Tensor, Tensor]:
        return self._tensors[layer]

    def project(self, layer: nn.Module, x: Tensor) -> Tensor:
        return product(x, *self.of(layer))


def _first_projection(operation: Operation) -> nn.Linear | None:
    if type(operation) is StandardConvolution and operation.size == 1:
        return operation.taps
    return cast(nn.Linear | None, getattr(operation, _FIRST_PROJECTIONS.get(type(operation), ""), None))


def _finish(operation: Operation, projected: Tensor | None, x: Tensor, context: Context, layers: _Layers) -> Tensor:
    """Compute the rest of an operation, given its first projection of `x` if it has one."""
    if projected is None and type(operation) is StandardConvolution:
        neighbours = operation.window(x).unfold(1, operation.size, 1).mT.flatten(2)
        return layers.project(operation.taps, neighbours).relu()
    if projected is None:
        return cast(Tensor, operation(x, context)).to(x.dtype)
    if isinstance(operation, FeedForward):
        return layers.project(operation.contract, projected.relu())
    if isinstance(operation, SelfAttention):
        return layers.project(operation.output, operation.attend(_aligned(projected), context))
    if isinstance(operation, CrossAttention):
        assert context.memory is not None
        keys_and_values = layers.project(operation.key_value, context.memory)
        return layers.project(operation.output, operation.attend(_aligned(projected), keys_and_values, context))
    return functional.glu(projected) if isinstance(operation, GatedLinearUnit) else projected.relu()


def _separable(group: list[SeparableConvolution], x: Tensor, layers: _Layers) -> Tensor:
    """Return the group's outputs, [operations, batch, length, width]."""
    batch, length, width = x.shape
    widest = max(group, key=lambda one: one.size)
    taps = functional.pad(torch.cat([one.depthwise for one in group], dim=1), (0, 1))
    filters = taps.index_select(1, _aligned_taps(group, x.device)).view(-1, 1, widest.size)
    # With its channels first, the input goes to torch's own depthwise kernel. cuDNN would plan anew for each shape.
    filtered = functional.conv1d(widest.window(x).mT.contiguous(), filters, groups=width)
    inputs = filtered.view(batch, width, len(group), length).permute(2, 0, 3, 1).reshape(len(group), -1, width)
    matrices, biases = (torch.stack(parts) for parts in zip(*(layers.of(one.pointwise) for one in group), strict=True))
    return torch.baddbmm(biases[:, None], inputs, matrices.mT).relu().view(-1, *x.shape)


def _dynamic(group: list[DynamicConvolution], logits: Tensor, weights: Tensor, x: Tensor) -> Tensor:
    """Return the group's weighted sum. It is linear in the kernels, so those are summed and applied once."""
    widest, heads = max(group, key=lambda one: one.size), group[0].shape.heads
    logits = functional.pad(logits, (0, 1), value=-torch.inf).index_select(-1, _aligned_taps(group, x.device, heads))
    kernels = logits.view(-1, len(group), heads, widest.size).softmax(-1, dtype=weights.dtype)
    blended = (kernels * weights[:, None, None]).sum(1).view(*x.shape[:2], heads, widest.size)
    return dynamic_convolution(widest.window(x), blended.permute(2, 3, 0, 1))


def _aligned_taps(
    group: Sequence[SeparableConvolution | DynamicConvolution], device: torch.device, heads: int = 1
) -> Tensor:
    """Index the group's concatenated kernels so that all are equally long. A missing tap is the entry after them."""
    widest, missing = max(group, key=lambda one: one.size), heads * sum(one.size for one in group)
    places: list[int] = []
    start = 0
    for one in group:
        for _ in range(heads):
            before, after = [missing] * (widest.before - one.before), [missing] * (widest.after - one.after)
            places += [*before, *range(start, start + one.size), *after]
            start += one.size
    return _indices(tuple(places), device)


@cache
def _indices(values: tuple[int, ...], device: torch.device) -> Tensor:
    """Copying them to a GPU makes the host wait, so it is done once."""
    with torch.inference_mode(False):
        return torch.tensor(values).to(device)

"""The label-smoothed loss: from log-probabilities, or in chunks, so that a softmax's logits are never stored."""

from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from oodnas.model.fast import raw_product, summed_outer_products
from oodnas.model.precision import compute_dtype
from oodnas.model.tokens import PAD

_CHUNK_BYTES = {"cpu": 2**23, "cuda": 2**28}  # of logits; on a CPU, a chunk should stay in the cache
_FEWEST_ROWS = 512  # of a chunk, or reading the table would cost more than multiplying by it
_ROW_MULTIPLE = 32  # matrix libraries plan anew for each shape


class Loss(NamedTuple):
    """Means over the target tokens that are not padding."""

    smoothed: Tensor  # what is trained on
    nll: Tensor  # what is reported; it carries no gradient


def token_weights(target: Tensor, like: Tensor) -> Tensor:
    """Return each token's weight in the mean, in the dtype of `like`. Padding has weight zero."""
    mask = target != PAD
    return mask.to(like.dtype) / mask.sum()


def smoothed_loss(log_probs: Tensor, target: Tensor, smoothing: float, mask: Tensor | None = None) -> Loss:
    """Return the loss of `log_probs`, [..., vocabulary], against `target`. `mask` marks its tokens, if PAD does not."""
    weights = token_weights(target, log_probs) if mask is None else mask / mask.sum()
    nll = -(log_probs.gather(-1, target[..., None]).squeeze(-1) * weights).sum()
    uniform = -(log_probs.mean(-1) * weights).sum()
    return Loss((1 - smoothing) * nll + smoothing * uniform, nll.detach())


class Copying(NamedTuple):
    """A pointer's part in the probability of each reference token, which is `share * softmax + copied`."""

    share: Tensor
    copied: Tensor
    weight: Tensor  # of the pointer's loss; the plain softmax's has the rest


def softmax_loss(
    hidden: Tensor, embedding: Tensor, target: Tensor, smoothing: float, copying: Copying | None = None
) -> Loss:
    """Return the loss of `(hidden @ embedding.T).softmax(-1)`, with `copying` mixed in. It has no second derivative."""
    weights = token_weights(target.flatten(), embedding)
    per_token = [hidden.flatten(0, -2), target.flatten(), weights, *(part.flatten() for part in (copying or ())[:2])]
    if target.is_cpu:  # skip the padding; on a GPU, counting it would wait for the device
        count = -(-int(weights.count_nonzero().numpy()) // _ROW_MULTIPLE) * _ROW_MULTIPLE
        real = (weights == 0).argsort(stable=True)[:count]
        per_token = [values.index_select(0, real) for values in per_token]
    operands = [embedding, *per_token, *(copying or ())[2:]]
    if not torch.is_grad_enabled():
        operands = [operand.detach() for operand in operands]
    return Loss(*_ChunkedLoss.apply(smoothing, *operands))  # type: ignore[no-untyped-call]


class _ChunkedLoss(torch.autograd.Function):
    """Computes each chunk's gradient along with its loss, while its logits are at hand.

    Only the softmax needs the logits. The reference's and the smoothing's terms are linear, and come from the table.
    """

    @staticmethod
    def forward(
        ctx: Any,
        smoothing: float,
        embedding: Tensor,
        hidden: Tensor,
        targets: Tensor,
        weights: Tensor,
        *copying: Tensor,
    ) -> tuple[Tensor, Tensor]:
        for_table, for_hidden = ctx.needs_input_grad[1:3]
        table, hidden = embedding.to(compute_dtype(embedding)), hidden.to(embedding.dtype)
        inputs, right, mean = hidden.to(table.dtype), embedding.index_select(0, targets), embedding.mean(0)
        right_logits = (hidden * right).sum(1)
        log_totals, pulls = torch.empty_like(weights), weights * (1 - smoothing)  # pulls are towards the references
        hidden_grad, table_grad = torch.empty_like(hidden), None
        fitting = _CHUNK_BYTES[hidden.device.type] // (len(table) * table.element_size())
        size = max(fitting - fitting % _ROW_MULTIPLE, _FEWEST_ROWS)
        for start in range(0, len(hidden), size):
            rows = slice(start, start + size)
            logits = raw_product(inputs[rows], table)
            top = logits.amax(1, keepdim=True)
            odds = logits.sub_(top).exp_()  # in bf16 too, since the product has rounded the logits more than this does
            total = odds.sum(1, dtype=odds.dtype).to(embedding.dtype)
            log_totals[rows] = top.squeeze(1) + total.log()
            if copying:  # scale the gradient by the softmax's share of the reference's probability
                share, copied, weight = copying
                generated = share[rows] * (right_logits[rows] - log_totals[rows]).exp()
                pulls[rows] *= 1 - weight + weight * generated / (generated + copied[rows])
            scale = ((pulls[rows] + smoothing * weights[rows]) / total)[:, None]
            if for_hidden:
                torch.mul(raw_product(odds, table.T), scale, out=hidden_grad[rows])
            if for_table:
                part = summed_outer_products(odds, (hidden[rows] * scale).to(table.dtype))
                table_grad = part.to(embedding.dtype) if table_grad is None else table_grad.add_(part)
        if for_hidden:
            hidden_grad.addcmul_(right, pulls[:, None], value=-1).addcmul_(weights[:, None], mean, value=-smoothing)
        if table_grad is not None:
            table_grad = table_grad.contiguous().sub_((hidden * weights[:, None]).sum(0), alpha=smoothing / len(table))
            table_grad.index_add_(0, targets, hidden * -pulls[:, None])
        log_probs, copying_grads = right_logits - log_totals, []
        if copying:
            mixed = share * log_probs.exp() + copied
            slope, gain = weights * (smoothing - 1) * weight / mixed, mixed.log() - log_probs
            copying_grads = [slope * log_probs.exp(), slope, (smoothing - 1) * (gain * weights).sum()]
            log_probs = log_probs + weight * gain
        nll, uniform = -(log_probs * weights).sum(), ((log_totals - (hidden * mean).sum(1)) * weights).sum()
        ctx.save_for_backward(table_grad, hidden_grad if for_hidden else None, None, None, *copying_grads)
        ctx.mark_non_differentiable(nll)
        return (1 - smoothing) * nll + smoothing * uniform, nll

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor, _: Tensor) -> tuple[Tensor | None, ...]:
        return None, *(None if saved is None else saved * grad for saved in ctx.saved_tensors)

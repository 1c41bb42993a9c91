"""The loss of a tied softmax, computed without holding all the logits in full precision."""

from typing import Any, cast

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from oodnas.model.fast.linear import add_product, raw_product
from oodnas.model.loss import Loss, token_weights
from oodnas.model.precision import compute_dtype

_ROWS_AT_ONCE = {"cpu": 512, "cuda": 4096}


def tied_softmax_loss(hidden: Tensor, embedding: Tensor, target: Tensor, smoothing: float) -> Loss:
    """Return `smoothed_loss` of `(hidden @ embedding.T).log_softmax(-1)`. It has no second derivative."""
    hidden, targets = hidden.flatten(0, -2), target.flatten()
    if not torch.is_grad_enabled():
        hidden, embedding = hidden.detach(), embedding.detach()
    weights = token_weights(targets, embedding)
    return Loss(*_ChunkedLoss.apply(hidden, embedding, targets, weights, smoothing))  # type: ignore[no-untyped-call]


class _ChunkedLoss(torch.autograd.Function):
    """Takes each chunk's gradient while its logits are at hand, so that they need not be kept.

    Only the softmax needs the logits. The target's and the smoothing's terms are linear, and come from the embeddings.
    """

    @staticmethod
    def forward(
        ctx: Any, hidden: Tensor, embedding: Tensor, targets: Tensor, weights: Tensor, smoothing: float
    ) -> tuple[Tensor, Tensor]:
        kind, hidden, weights = hidden.device.type, hidden.to(embedding.dtype), weights[:, None]
        table = embedding.to(compute_dtype(embedding))
        right = embedding[targets]
        wanted = right.lerp(embedding.mean(0), smoothing)  # the mean embedding under the smoothed target
        hidden_grad = -wanted * weights if ctx.needs_input_grad[0] else None
        embedding_grad = None
        if ctx.needs_input_grad[1]:
            weighted = hidden * weights
            embedding_grad = (weighted.sum(0) * (-smoothing / len(embedding))).expand_as(embedding).contiguous()
            embedding_grad.index_add_(0, targets, weighted, alpha=smoothing - 1)
        log_totals = hidden.new_empty(len(hidden), 1)
        room, inputs = table.new_empty(min(_ROWS_AT_ONCE[kind], len(hidden)), len(table)), hidden.to(table.dtype)
        for start in range(0, len(hidden), len(room)):
            rows = slice(start, start + len(room))
            logits = raw_product(inputs[rows], table, room=room[: len(inputs[rows])])
            top = logits.amax(1, keepdim=True)
            odds = logits.sub_(top).exp_()  # in bf16 too, since the product has rounded the logits more than this does
            total = odds.sum(1, keepdim=True, dtype=odds.dtype).to(embedding.dtype)
            log_totals[rows], scale = top + total.log(), weights[rows] / total
            if hidden_grad is not None:
                hidden_grad[rows].addcmul_(raw_product(odds, table.T), scale)
            if embedding_grad is not None:
                add_product(embedding_grad, odds.T, (hidden[rows] * scale).to(table.dtype).T)
        smoothed, nll = (((log_totals - (hidden * aim).sum(1, True)) * weights).sum() for aim in (wanted, right))
        ctx.save_for_backward(hidden_grad, embedding_grad)
        ctx.mark_non_differentiable(nll)
        return smoothed, nll

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor, _: Tensor) -> tuple[Tensor | None, ...]:
        return *(None if saved is None else saved * grad for saved in ctx.saved_tensors), None, None, None


def log_partition(hidden: Tensor, embedding: Tensor) -> Tensor:
    """Return `(hidden @ embedding.T).logsumexp(-1)`. It has no second derivative."""
    return cast(Tensor, _LogPartition.apply(hidden.to(embedding.dtype), embedding))  # type: ignore[no-untyped-call]


class _LogPartition(torch.autograd.Function):
    """Keeps one tensor of the logits' size, in the products' precision."""

    @staticmethod
    def forward(ctx: Any, hidden: Tensor, embedding: Tensor) -> Tensor:
        table = embedding.to(compute_dtype(embedding))
        logits = raw_product(hidden.to(table.dtype), table)
        top = logits.amax(1, keepdim=True)
        odds = logits.sub_(top).exp_()
        total = odds.sum(1, keepdim=True, dtype=odds.dtype).to(embedding.dtype)
        ctx.save_for_backward(hidden, table, odds, total)
        return (top + total.log()).squeeze(1)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        (hidden, table, odds, total), (for_hidden, for_table) = ctx.saved_tensors, ctx.needs_input_grad
        scale = grad[:, None] / total
        return (
            raw_product(odds, table.T) * scale if for_hidden else None,
            raw_product(odds.T, (hidden * scale).to(table.dtype).T).to(hidden.dtype) if for_table else None,
        )

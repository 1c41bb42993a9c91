"""Label-smoothed negative log-likelihood over a tied vocabulary, without holding all the logits."""

from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from oodnas.model.precision import second_order

_ROWS_AT_ONCE = {"cpu": 512, "cuda": 4096}


class Loss(NamedTuple):
    """Means over the real target tokens."""

    smoothed: Tensor  # what is trained on
    nll: Tensor  # what is reported; carries no gradient


def token_loss(hidden: Tensor, embedding: Tensor, targets: Tensor, mask: Tensor, smoothing: float) -> Loss:
    """`hidden` is [tokens, width], `embedding` [vocabulary, width], `targets` and `mask` [tokens]."""
    shares = mask.to(embedding.dtype) / mask.sum()
    if second_order.get():
        return _plain_loss((hidden @ embedding.T).log_softmax(-1), targets, shares, smoothing)
    if not torch.is_grad_enabled():
        hidden, embedding = hidden.detach(), embedding.detach()
    return Loss(*_ChunkedLoss.apply(hidden, embedding, targets, shares, smoothing))  # type: ignore[no-untyped-call]


def _plain_loss(log_probs: Tensor, targets: Tensor, shares: Tensor, smoothing: float) -> Loss:
    nll = -(log_probs.gather(1, targets[:, None]).squeeze(1) * shares).sum()
    uniform = -(log_probs.mean(-1) * shares).sum()
    return Loss((1 - smoothing) * nll + smoothing * uniform, nll.detach())


class _ChunkedLoss(torch.autograd.Function):
    """Takes each chunk's gradient while its logits are at hand, so that they need not be kept.

    Only the softmax needs the logits. The target's and the smoothing's terms are linear, and come from the embeddings.
    """

    @staticmethod
    def forward(
        ctx: Any, hidden: Tensor, embedding: Tensor, targets: Tensor, shares: Tensor, smoothing: float
    ) -> tuple[Tensor, Tensor]:
        kind, hidden, weights = hidden.device.type, hidden.to(embedding.dtype), shares[:, None]
        table = embedding.to(torch.get_autocast_dtype(kind)) if torch.is_autocast_enabled(kind) else embedding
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
            logits = torch.mm(inputs[rows], table.T, out=room[: len(inputs[rows])]).to(embedding.dtype)
            top = logits.amax(1, keepdim=True)
            total = logits.sub_(top).exp_().sum(1, keepdim=True)
            log_totals[rows] = top + total.log()
            odds, scale = logits.to(table.dtype), weights[rows] / total
            if hidden_grad is not None:
                hidden_grad[rows].addcmul_(odds @ table, scale)
            if embedding_grad is not None and table is embedding:
                embedding_grad.addmm_(odds.T, hidden[rows] * scale)
            elif embedding_grad is not None:  # the product in bf16, the sum in fp32
                embedding_grad += odds.T @ (hidden[rows] * scale)
        smoothed, nll = (((log_totals - (hidden * aim).sum(1, True)) * weights).sum() for aim in (wanted, right))
        ctx.save_for_backward(hidden_grad, embedding_grad)
        ctx.mark_non_differentiable(nll)
        return smoothed, nll

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor, _: Tensor) -> tuple[Tensor | None, ...]:
        return *(None if saved is None else saved * grad for saved in ctx.saved_tensors), None, None, None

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


def token_loss(hidden: Tensor, embedding: Tensor, targets: Tensor, real: Tensor, smoothing: float) -> Loss:
    """`hidden` is [tokens, width], `embedding` [vocabulary, width], `targets` and `real` [tokens]."""
    shares = real.to(embedding.dtype) / real.sum()
    if second_order.get():
        return _chunk_loss((hidden @ embedding.T).log_softmax(-1), targets, shares, smoothing)
    if not torch.is_grad_enabled():
        hidden, embedding = hidden.detach(), embedding.detach()
    return Loss(*_ChunkedLoss.apply(hidden, embedding, targets, shares, smoothing))  # type: ignore[no-untyped-call]


def _chunk_loss(log_probs: Tensor, targets: Tensor, shares: Tensor, smoothing: float) -> Loss:
    nll = -(log_probs.gather(1, targets[:, None]).squeeze(1) * shares).sum()
    uniform = -(log_probs.mean(-1) * shares).sum()
    return Loss((1 - smoothing) * nll + smoothing * uniform, nll.detach())


class _ChunkedLoss(torch.autograd.Function):
    """Takes each chunk's gradient while its logits are at hand, so that they need not be kept."""

    @staticmethod
    def forward(
        ctx: Any, hidden: Tensor, embedding: Tensor, targets: Tensor, shares: Tensor, smoothing: float
    ) -> tuple[Tensor, Tensor]:
        hidden_grad = torch.empty_like(hidden) if ctx.needs_input_grad[0] else None
        embedding_grad = torch.zeros_like(embedding) if ctx.needs_input_grad[1] else None
        smoothed, nll = embedding.new_zeros(()), embedding.new_zeros(())
        kind = hidden.device.type
        size = _ROWS_AT_ONCE[kind]
        table = embedding.to(torch.get_autocast_dtype(kind)) if torch.is_autocast_enabled(kind) else embedding
        for start in range(0, len(hidden), size):
            rows = slice(start, start + size)
            log_probs = (hidden[rows].to(table.dtype) @ table.T).log_softmax(-1, dtype=embedding.dtype)
            loss = _chunk_loss(log_probs, targets[rows], shares[rows], smoothing)
            smoothed += loss.smoothed
            nll += loss.nll
            if hidden_grad is None and embedding_grad is None:
                continue
            errors = log_probs.exp_().sub_(smoothing / len(embedding))
            errors.scatter_add_(1, targets[rows, None], errors.new_full((len(errors), 1), smoothing - 1))
            errors = errors.to(table.dtype)
            if hidden_grad is not None:
                hidden_grad[rows] = (errors @ table) * shares[rows, None]
            if embedding_grad is not None and table is embedding:
                embedding_grad.addmm_(errors.T, hidden[rows] * shares[rows, None])
            elif embedding_grad is not None:  # the product in bf16, the sum in fp32
                embedding_grad += errors.T @ (hidden[rows] * shares[rows, None])
        ctx.save_for_backward(hidden_grad, embedding_grad)
        ctx.mark_non_differentiable(nll)
        return smoothed, nll

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor, _: Tensor) -> tuple[Tensor | None, ...]:
        return *(None if saved is None else saved * grad for saved in ctx.saved_tensors), None, None, None

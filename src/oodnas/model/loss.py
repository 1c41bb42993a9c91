"""Label-smoothed negative log-likelihood over a tied vocabulary, without holding all the logits."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable
from torch.nn.attention import SDPBackend, sdpa_kernel

_ROWS_AT_ONCE = {"cpu": 512, "cuda": 4096}
_second_order = ContextVar("second_order", default=False)


class Loss(NamedTuple):
    """Means over the real target tokens."""

    smoothed: Tensor  # what is trained on
    nll: Tensor  # what is reported; carries no gradient


@contextmanager
def twice_differentiable() -> Iterator[None]:
    """Compute attention and the loss in their plain forms: the fused ones have no second derivative."""
    token = _second_order.set(True)
    try:
        with sdpa_kernel(SDPBackend.MATH):
            yield
    finally:
        _second_order.reset(token)


def token_loss(hidden: Tensor, embedding: Tensor, targets: Tensor, real: Tensor, smoothing: float) -> Loss:
    """`hidden` is [tokens, width], `embedding` [vocabulary, width], `targets` and `real` [tokens]."""
    shares = real.to(embedding.dtype) / real.sum()
    if _second_order.get():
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
        size = _ROWS_AT_ONCE[hidden.device.type]
        for start in range(0, len(hidden), size):
            rows = slice(start, start + size)
            log_probs = (hidden[rows] @ embedding.T).log_softmax(-1)
            loss = _chunk_loss(log_probs, targets[rows], shares[rows], smoothing)
            smoothed += loss.smoothed
            nll += loss.nll
            if hidden_grad is None and embedding_grad is None:
                continue
            errors = log_probs.exp_().sub_(smoothing / len(embedding))
            errors.scatter_add_(1, targets[rows, None], errors.new_full((len(errors), 1), smoothing - 1))
            if hidden_grad is not None:
                hidden_grad[rows] = (errors @ embedding) * shares[rows, None]
            if embedding_grad is not None:
                embedding_grad.addmm_(errors.T, hidden[rows] * shares[rows, None])
        ctx.save_for_backward(hidden_grad, embedding_grad)
        ctx.mark_non_differentiable(nll)
        return smoothed, nll

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor, _: Tensor) -> tuple[Tensor | None, ...]:
        return *(None if saved is None else saved * grad for saved in ctx.saved_tensors), None, None, None

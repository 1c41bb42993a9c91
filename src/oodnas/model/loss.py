"""Label-smoothed negative log-likelihood."""

from typing import NamedTuple

from torch import Tensor

from oodnas.model.tokens import PAD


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

"""Output heads, which turn the decoder's last hidden states into a distribution over the vocabulary."""

from collections.abc import Callable

from torch import Tensor, nn

from oodnas.model import fast
from oodnas.model.fast.linear import product
from oodnas.model.fast.loss import tied_softmax_loss
from oodnas.model.loss import Loss, smoothed_loss
from oodnas.model.operations.base import Context, Shape
from oodnas.model.precision import second_order
from oodnas.registry import Registry


class OutputHead(nn.Module):
    """A subclass defines `log_probs`. It must treat each of a sentence's rows by itself."""

    def __init__(self, shape: Shape, vocab_size: int) -> None:
        super().__init__()

    def log_probs(self, hidden: Tensor, embedding: Tensor, context: Context) -> Tensor:
        """Map `hidden`, [sentences, rows, width], to [sentences, rows, vocabulary], in the dtype of `embedding`.

        The rows are target positions in training, and the hypotheses of a beam in decoding.
        """
        raise NotImplementedError

    def loss(self, hidden: Tensor, embedding: Tensor, context: Context, target: Tensor, smoothing: float) -> Loss:
        """Override this only to compute the same more cheaply."""
        return smoothed_loss(self.log_probs(hidden, embedding, context), target, smoothing)


class TiedSoftmax(OutputHead):
    """A softmax over the products of the hidden state with the embedding table."""

    def log_probs(self, hidden: Tensor, embedding: Tensor, context: Context) -> Tensor:
        return product(hidden, embedding).log_softmax(-1, dtype=embedding.dtype)

    def loss(self, hidden: Tensor, embedding: Tensor, context: Context, target: Tensor, smoothing: float) -> Loss:
        if fast.enabled() and not second_order.get():
            return tied_softmax_loss(hidden, embedding, target, smoothing)
        return super().loss(hidden, embedding, context, target, smoothing)


OUTPUT_HEADS: Registry[Callable[[Shape, int], OutputHead]] = Registry("output head", {"softmax": TiedSoftmax})

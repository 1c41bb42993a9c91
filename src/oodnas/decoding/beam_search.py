"""Beam search with a torch model."""

from typing import Any

import torch
from numpy.typing import NDArray
from torch import Tensor

from oodnas.data.token_store import Indices
from oodnas.decoding.backend import Floats
from oodnas.decoding.beam import Beam
from oodnas.model.seq2seq import Seq2Seq



class TorchDecoder:
    """The model's cached decoder state, as a `Decoder`. Only each step's best few scores leave the device."""

    def __init__(self, model: Seq2Seq, source: Tensor) -> None:
        self.model = model
        self.state = model.start(source)

    def step(self, previous: Indices) -> Tensor:
        log_probs, self.state = self.model.step(self.from_numpy(previous), self.state)
        return log_probs

    def select(self, hypotheses: Indices, sentences: Indices | None) -> None:
        kept = None if sentences is None else self.from_numpy(sentences)
        self.state = self.state.select(self.from_numpy(hypotheses), kept)

    def top(self, log_probs: Tensor, count: int) -> tuple[Floats, Indices]:
        values, places = log_probs.topk(count)
        return values.cpu().numpy(), places.cpu().numpy()

    def from_numpy(self, values: NDArray[Any]) -> Tensor:
        return torch.from_numpy(values).to(self.model.device)

    def to_numpy(self, values: Tensor) -> Floats:
        return values.cpu().numpy()


@torch.inference_mode()
def beam_search(
    model: Seq2Seq,
    source: Tensor,
    beam: int,
    length_penalty: float,
    limits: Tensor | None = None,
    shortest: int = 1,
    repeat_penalty: float = 0.0,
) -> list[list[int]]:
    """Return each sentence's best translation, of at least `shortest` tokens and without its EOS."""
    search = Beam(beam, length_penalty, repeat_penalty, shortest=shortest).search
    found = search(TorchDecoder(model, source), source.cpu().numpy(), None if limits is None else limits.cpu().numpy())
    return [best[0].tokens if best else [] for best in found]

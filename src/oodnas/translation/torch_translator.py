"""Translating with a model in torch."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import torch
from numpy.typing import NDArray
from torch import Tensor

from oodnas.corpora.text import Pair
from oodnas.data.lexicon.files import read_lexicon
from oodnas.data.lexicon.table import Lexicon
from oodnas.data.token_store import Indices, TokenPairs
from oodnas.data.tokenizer import Tokenizer
from oodnas.model.architecture import Architecture
from oodnas.model.devices import choose_device, running_on
from oodnas.model.precision import full_precision
from oodnas.model.seq2seq import Seq2Seq
from oodnas.translation.beam import Beam
from oodnas.translation.engine import Floats
from oodnas.translation.likelihood import mean_nll
from oodnas.translation.model_card import Evidence, model_card, write_card
from oodnas.translation.model_config import TranslatorConfig, find_model
from oodnas.translation.model_folder import read_model, write_config, write_model
from oodnas.translation.translator import BeamTranslator

_LONGEST = 2048  # characters; bits per character leaves out longer pairs, the same ones for every model
_BATCH_TOKENS = 1024


@dataclass(frozen=True)
class Translator(BeamTranslator):
    model: Seq2Seq
    tokenizer: Tokenizer
    architecture: Architecture
    config: TranslatorConfig
    lexicon: Lexicon | None = None

    @classmethod
    def load(cls, folder: str | PathLike[str], device: str = "auto") -> Translator:
        """Open a model folder, or the run folder that holds it."""
        target = choose_device(device)
        model, tokenizer, architecture, config = read_model(path := find_model(Path(folder).expanduser()))
        return cls(model.to(target).eval(), tokenizer, architecture, config, read_lexicon(path, model.uses_lexicon))

    def save(self, folder: Path, evidence: Evidence | None = None) -> None:
        """A lexicon that the folder already has is kept, since the user may have edited it."""
        write_model(folder, self.model, self.tokenizer, self.architecture, self.config, self.lexicon)
        write_card(folder, self.card(evidence))

    def save_decoding(self, folder: Path) -> None:
        write_config(folder, self.architecture, self.config)

    def count_parameters(self) -> int:
        return self.model.count_parameters()

    def card(self, evidence: Evidence | None = None) -> str:
        sizes = f"{self.config.model.layers} layers on each side, of width {self.config.model.width}"
        design = f"{self.architecture}. It has {sizes}, and {self.count_parameters():,} parameters."
        return model_card(design, self.config, evidence or Evidence())

    def bits_per_character(self, pairs: Sequence[Pair]) -> float | None:
        if not (pairs := [pair for pair in pairs if max(map(len, pair)) <= _LONGEST]):
            return None
        tokens = TokenPairs.encode(pairs, self.tokenizer, max_tokens=2**31)
        tokens = tokens.offered_by(self.offerer) if self.uses_offers else tokens
        with full_precision():
            nats = mean_nll(self.model, tokens, _BATCH_TOKENS) * len(tokens.target.tokens)
        return nats / math.log(2) / sum(len(reference) for _, reference in pairs)

    @contextmanager
    def running(self) -> Iterator[None]:
        with running_on(self.model.eval().device), torch.inference_mode():
            yield

    @property
    def uses_offers(self) -> bool:
        return self.model.uses_lexicon

    def start(self, source: Indices, offers: Indices | None) -> TorchDecoder:
        given = (torch.from_numpy(array).to(self.model.device) for array in (source, offers) if array is not None)
        return TorchDecoder(self.model, *given)


class TorchDecoder:
    """The model's cached decoder state, as a `Decoder`. Only each step's best few scores leave the device."""

    def __init__(self, model: Seq2Seq, source: Tensor, offers: Tensor | None = None) -> None:
        self.model = model
        self.state = model.start(source, offers)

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

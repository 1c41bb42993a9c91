"""A trained model with all that it needs to translate."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

import torch

from oodnas.data.token_store import Indices
from oodnas.data.tokenizer import Tokenizer
from oodnas.decoding.base_translator import BaseTranslator
from oodnas.decoding.beam_search import TorchDecoder
from oodnas.decoding.model_card import Evidence, model_card, write_card
from oodnas.decoding.model_config import TranslatorConfig
from oodnas.decoding.model_folder import read_model, write_model
from oodnas.devices import choose_device, running_on
from oodnas.model.architecture import Architecture
from oodnas.model.seq2seq import Seq2Seq



@dataclass(frozen=True)
class Translator(BaseTranslator):
    model: Seq2Seq
    tokenizer: Tokenizer
    architecture: Architecture
    config: TranslatorConfig

    @classmethod
    def load(cls, folder: str | PathLike[str], device: str = "auto") -> Translator:
        """Open a model folder, or the run folder that holds it."""
        target = choose_device(device)
        model, tokenizer, architecture, config = read_model(Path(folder).expanduser())
        return cls(model.to(target).eval(), tokenizer, architecture, config)

    def save(self, folder: Path, evidence: Evidence | None = None) -> None:
        write_model(folder, self.model, self.tokenizer, self.architecture, self.config)
        write_card(folder, self.card(evidence))

    def card(self, evidence: Evidence | None = None) -> str:
        return model_card(self.architecture, self.config, self.model.count_parameters(), evidence or Evidence())

    @contextmanager
    def decoding(self) -> Iterator[Callable[[Indices], TorchDecoder]]:
        model = self.model.eval()
        with running_on(model.device), torch.inference_mode():
            yield lambda source: TorchDecoder(model, torch.from_numpy(source).to(model.device))

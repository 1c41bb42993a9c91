"""A trained model with all that it needs to translate."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

import numpy as np
import torch

from oodnas.data.token_store import Sentences
from oodnas.data.tokenizer import Tokenizer
from oodnas.decoding.beam_search import beam_search
from oodnas.decoding.model_folder import TranslatorConfig, read_model, write_model
from oodnas.decoding.splitting import encode_in_parts
from oodnas.devices import choose_device, running_on
from oodnas.errors import SettingsError
from oodnas.limits import MAX_BEAM
from oodnas.model.architecture import Architecture
from oodnas.model.seq2seq import Seq2Seq
from oodnas.progress import progress_bar

BATCH_SIZE = 64  # sentences
_MOST_HYPOTHESES = 2048  # at once, to bound memory. A translation does not depend on its batch


@dataclass(frozen=True)
class Translator:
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

    def save(self, folder: Path) -> None:
        write_model(folder, self.model, self.tokenizer, self.architecture, self.config)

    def translate(
        self,
        lines: Iterable[str],
        *,
        beam: int | None = None,
        batch_size: int = BATCH_SIZE,
        progress: str | None = None,
    ) -> list[str]:
        """Return one translation for each line, in order. Blank lines stay blank, and over-long ones go in parts.

        `beam` defaults to the model's own. `progress` is the title of a progress bar.
        """
        if isinstance(lines, str):
            raise TypeError("translate takes a list of sentences. For one, write translate([sentence])[0].")
        beam = self.config.decode.beam if beam is None else beam
        if not 1 <= beam <= MAX_BEAM or batch_size < 1:
            raise SettingsError(
                f"beam ({beam}) must be from 1 to {MAX_BEAM}, and batch_size ({batch_size}) at least 1."
            )
        batch_size = min(batch_size, _MOST_HYPOTHESES // beam)
        parts = [encode_in_parts(line, self.tokenizer, self.config.max_tokens) for line in lines]
        outputs = iter(self._translate_parts([ids for line in parts for ids in line], beam, batch_size, progress))
        return [" ".join(filter(None, [next(outputs) for _ in line])) for line in parts]

    def _translate_parts(self, parts: list[list[int]], beam: int, batch_size: int, title: str | None) -> list[str]:
        self.model.eval()
        decode = self.config.decode
        sentences, outputs = Sentences.from_lists(parts), [""] * len(parts)
        longest_first = np.argsort(-np.diff(sentences.offsets), kind="stable")
        with running_on(self.model.device), progress_bar(title, " sentences", len(parts)) as bar:
            for start in range(0, len(parts), batch_size):
                rows = longest_first[start : start + batch_size]
                source = torch.from_numpy(sentences.padded(rows)).to(self.model.device)
                found = beam_search(
                    self.model, source, beam, decode.length_penalty, repeat_penalty=decode.repeat_penalty
                )
                for row, ids in zip(rows, found, strict=True):
                    outputs[row] = self.tokenizer.decode(ids)
                bar.update(len(rows))
        return outputs

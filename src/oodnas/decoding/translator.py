"""A trained model with all that it needs to translate, and the folder that stores it."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

import numpy as np
import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save

from oodnas.data.token_store import Sentences
from oodnas.data.tokenizer import Tokenizer
from oodnas.decoding.beam_search import beam_search
from oodnas.decoding.splitting import encode_in_parts
from oodnas.devices import choose_device
from oodnas.errors import SettingsError, StorageError
from oodnas.model.architecture import Architecture
from oodnas.model.seq2seq import Seq2Seq
from oodnas.progress import progress_bar
from oodnas.settings import DecodeSettings, ModelSettings
from oodnas.settings.base import Count, Language, Section
from oodnas.storage.files import read_versioned_json, replacing, write_json

FORMAT = 1
BATCH_SIZE = 64  # sentences

_CONFIG, _WEIGHTS = "config.json", "model.safetensors"


class TranslatorConfig(Section):
    """What `config.json` holds beside the architecture."""

    src: Language
    tgt: Language
    max_tokens: Count
    moses: bool
    model: ModelSettings
    decode: DecodeSettings


@dataclass(frozen=True)
class Translator:
    model: Seq2Seq
    tokenizer: Tokenizer
    architecture: Architecture
    config: TranslatorConfig

    @classmethod
    def load(cls, folder: str | PathLike[str], device: str = "auto") -> Translator:
        """Open a model folder, or the run folder that holds it."""
        target, path = choose_device(device), Path(folder).expanduser()
        if (path / "model" / _CONFIG).is_file():
            path /= "model"
        if not (path / _CONFIG).is_file():
            raise StorageError(f"{path} holds no trained model. Give the model folder of a finished run.")
        content = read_versioned_json(path / _CONFIG, FORMAT)
        architecture = Architecture.from_json(content, path / _CONFIG)
        try:
            config = TranslatorConfig.parse({k: v for k, v in content.items() if k in TranslatorConfig.model_fields})
        except SettingsError as error:
            raise StorageError(f"{path / _CONFIG} is damaged. Restore it from a copy.\n{error}") from error
        tokenizer = Tokenizer.load(path, (config.src, config.tgt) if config.moses else None)
        with torch.random.fork_rng(devices=[]):
            model = Seq2Seq(architecture.candidates(), config.model, len(tokenizer))
        try:
            model.load_state_dict(load_file(path / _WEIGHTS))
        except (OSError, SafetensorError, RuntimeError) as error:
            raise StorageError(
                f"{path / _WEIGHTS} is missing, damaged or from another model. Restore it from a copy."
            ) from error
        return cls(model.to(target).eval(), tokenizer, architecture, config)

    def save(self, folder: Path) -> None:
        with replacing(folder) as draft:
            draft.mkdir()
            content = {**self.architecture.to_json(), **self.config.model_dump(), "format": FORMAT}
            write_json(draft / _CONFIG, content)
            (draft / _WEIGHTS).write_bytes(save(self.model.state_dict()))
            self.tokenizer.save(draft)

    def translate(
        self,
        lines: Iterable[str],
        *,
        beam: int | None = None,
        batch_size: int = BATCH_SIZE,
        progress: str | None = None,
    ) -> list[str]:
        """One translation for each line, in order. Blank lines stay blank, and over-long ones go in parts.

        `beam` defaults to the model's own. `progress` is the title of a progress bar.
        """
        if isinstance(lines, str):
            raise TypeError("translate takes a list of sentences. For one, write translate([sentence])[0].")
        beam = self.config.decode.beam if beam is None else beam
        if beam < 1 or batch_size < 1:
            raise SettingsError(f"beam ({beam}) and batch_size ({batch_size}) must be at least 1.")
        parts = [encode_in_parts(line, self.tokenizer, self.config.max_tokens) for line in lines]
        outputs = iter(self._translate_parts([ids for line in parts for ids in line], beam, batch_size, progress))
        return [" ".join(filter(None, [next(outputs) for _ in line])) for line in parts]

    def _translate_parts(self, parts: list[list[int]], beam: int, batch_size: int, title: str | None) -> list[str]:
        self.model.eval()
        decode = self.config.decode
        sentences, outputs = Sentences.from_lists(parts), [""] * len(parts)
        longest_first = np.argsort(-np.diff(sentences.offsets), kind="stable")
        with progress_bar(title, " sentences", len(parts)) as bar:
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

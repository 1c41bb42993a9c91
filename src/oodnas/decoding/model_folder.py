"""The model folder: all that is needed to translate, with nothing else present."""

from __future__ import annotations

from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save

from oodnas.data.tokenizer import Tokenizer
from oodnas.errors import SettingsError, StorageError
from oodnas.model.architecture import Architecture
from oodnas.model.seq2seq import Seq2Seq
from oodnas.settings import DecodeSettings, ModelSettings
from oodnas.settings.base import Count, Language, Section
from oodnas.storage.files import read_versioned_json, replacing, write_json
from oodnas.storage.migrations import upgrade_model

FORMAT = 2  # the newest. A model is written in its architecture's format

_CONFIG, _WEIGHTS = "config.json", "model.safetensors"
# What `config.json` holds beside the architecture. A setting that is not listed here never reaches a model file.
_SCHEMA: dict[str, set[str] | bool] = {
    **dict.fromkeys(("src", "tgt", "max_tokens", "moses"), True),
    "model": {"width", "ffn", "heads", "layers", "dropout", "norm"},
    "decode": {"beam", "length_penalty", "repeat_penalty"},
}


class TranslatorConfig(Section):
    src: Language
    tgt: Language
    max_tokens: Count
    moses: bool
    model: ModelSettings
    decode: DecodeSettings

    def decoding_with(self, decode: DecodeSettings) -> TranslatorConfig:
        return self.model_copy(update={"decode": decode})


def read_model(path: Path) -> tuple[Seq2Seq, Tokenizer, Architecture, TranslatorConfig]:
    """`path` is a model folder, or the run folder that holds it. Nothing that the files name is ever imported."""
    if (path / "model" / _CONFIG).is_file():
        path /= "model"
    if not (path / _CONFIG).is_file():
        raise StorageError(f"{path} holds no trained model. Give the model folder of a finished run.")
    content = upgrade_model(read_versioned_json(path / _CONFIG, FORMAT))
    architecture = Architecture.from_json(content, path / _CONFIG)
    try:
        config = TranslatorConfig.parse({key: value for key, value in content.items() if key in _SCHEMA})
    except SettingsError as error:
        raise StorageError(f"{path / _CONFIG} is damaged. Restore it from a copy.\n{error}") from error
    try:
        architecture.check(config.model.layers, path / _CONFIG)
    except SettingsError as error:
        raise StorageError(str(error)) from error
    tokenizer = Tokenizer.load(path, (config.src, config.tgt) if config.moses else None)
    with torch.random.fork_rng(devices=[]):
        model = Seq2Seq(architecture.candidates(), config.model, len(tokenizer))
    try:
        model.load_state_dict(load_file(path / _WEIGHTS))
    except (OSError, SafetensorError, RuntimeError) as error:
        raise StorageError(
            f"{path / _WEIGHTS} is missing, damaged or from another model. Restore it from a copy."
        ) from error
    return model, tokenizer, architecture, config


def write_model(
    folder: Path, model: Seq2Seq, tokenizer: Tokenizer, architecture: Architecture, config: TranslatorConfig
) -> None:
    with replacing(folder) as draft:
        draft.mkdir()
        write_config(draft, architecture, config)
        (draft / _WEIGHTS).write_bytes(save(model.state_dict()))
        tokenizer.save(draft)


def write_config(folder: Path, architecture: Architecture, config: TranslatorConfig) -> None:
    write_json(folder / _CONFIG, architecture.to_json() | config.model_dump(include=_SCHEMA))

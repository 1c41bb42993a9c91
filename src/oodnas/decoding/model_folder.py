"""The model folder: all that is needed to translate, with nothing else present."""

from __future__ import annotations

from contextlib import nullcontext
from pathlib import Path

import torch

from oodnas.data.tokenizer import FILE_NAME, Tokenizer
from oodnas.decoding.weights_file import Companions, read_weights, serialize_weights
from oodnas.errors import DamagedError, SettingsError, StorageError
from oodnas.model.architecture import SIDES, Architecture
from oodnas.model.seq2seq import Seq2Seq
from oodnas.settings import DecodeSettings, ModelSettings
from oodnas.settings.base import Count, Language, Section
from oodnas.storage.files import read_versioned_json, replacing, write_bytes, write_json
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
    weights = read_weights(path / _WEIGHTS, _companions(tokenizer, architecture, config))
    mismatch = DamagedError(
        f"{path / _WEIGHTS} does not fit the {_CONFIG} and {FILE_NAME} beside it. Restore all three."
    )
    if config.model.fewest_parameters("ffn" in architecture.encoder + architecture.decoder) > sum(
        tensor.numel() for tensor in weights.values()
    ):
        raise mismatch  # before so large a model is built
    with torch.random.fork_rng(devices=[]):
        model = Seq2Seq(architecture.candidates(), config.model, len(tokenizer))
    try:
        model.load_state_dict(weights)
    except RuntimeError as error:
        raise mismatch from error
    return model, tokenizer, architecture, config


def write_model(
    folder: Path, model: Seq2Seq, tokenizer: Tokenizer, architecture: Architecture, config: TranslatorConfig
) -> None:
    """In a folder that exists, only the model's three files are replaced, and whatever else is there stays."""
    if (folder / _CONFIG).exists() and not read_versioned_json(folder / _CONFIG, FORMAT).keys() >= {*_SCHEMA, *SIDES}:
        raise StorageError(f"{folder / _CONFIG} is not one of our models, and saving would replace it. Move it.")
    with nullcontext(folder) if folder.is_dir() else replacing(folder) as target:
        write_bytes(
            target / _WEIGHTS, serialize_weights(model.state_dict(), _companions(tokenizer, architecture, config))
        )
        write_bytes(target / FILE_NAME, tokenizer.model)
        write_config(target, architecture, config)


def _companions(tokenizer: Tokenizer, architecture: Architecture, config: TranslatorConfig) -> Companions:
    """The weights' shapes would not show other heads or norms. The decoding settings are free to be edited."""
    design = f"{architecture.fingerprint()} {config.model.heads} {config.model.norm}"
    return {FILE_NAME: tokenizer.model, _CONFIG: design.encode()}


def write_config(folder: Path, architecture: Architecture, config: TranslatorConfig) -> None:
    write_json(folder / _CONFIG, architecture.to_json() | config.model_dump(include=_SCHEMA))

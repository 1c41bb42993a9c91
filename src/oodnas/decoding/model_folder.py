"""The model folder: all that is needed to translate, with nothing else present."""

from __future__ import annotations

from contextlib import nullcontext
from pathlib import Path

import torch

from oodnas.data.digests import file_digest
from oodnas.data.tokenizer import FILE_NAME, Tokenizer
from oodnas.decoding.model_config import CONFIG_FILE, FORMAT, REQUIRED_KEYS, TranslatorConfig, find_model, read_config
from oodnas.decoding.weights_file import Companions, read_weights, serialize_weights
from oodnas.errors import DamagedError, SettingsError, StorageError
from oodnas.model.architecture import DEFAULTS, SIDES, Architecture
from oodnas.model.seq2seq import Seq2Seq
from oodnas.storage.files import read_versioned_json, replacing, write_bytes, write_json

_WEIGHTS = "model.safetensors"


def read_model(path: Path) -> tuple[Seq2Seq, Tokenizer, Architecture, TranslatorConfig]:
    """`path` is a model folder, or the run folder that holds it. Nothing that the files name is ever imported."""
    path = find_model(path)
    content, config = read_config(path)
    if "onnx" in content:
        raise StorageError(f"{path} is an ONNX export, which can only translate. Give the model that it came from.")
    architecture = Architecture.from_json(content, path / CONFIG_FILE)
    try:
        architecture.check(config.model.layers, path / CONFIG_FILE)
    except SettingsError as error:
        raise StorageError(str(error)) from error
    tokenizer = Tokenizer.load(path, (config.src, config.tgt) if config.moses else None)
    weights = read_weights(path / _WEIGHTS, _companions(tokenizer, architecture, config))
    mismatch = DamagedError(
        f"{path / _WEIGHTS} does not fit the {CONFIG_FILE} and {FILE_NAME} beside it. Restore all three."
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


def weights_digest(folder: Path) -> str:
    """Return a short hash of the weights in a model folder."""
    return file_digest(folder / _WEIGHTS)[-16:]


def write_model(
    folder: Path, model: Seq2Seq, tokenizer: Tokenizer, architecture: Architecture, config: TranslatorConfig
) -> None:
    """In a folder that exists, only the model's three files are replaced, and whatever else is there stays."""
    if (folder / CONFIG_FILE).exists() and not read_versioned_json(folder / CONFIG_FILE, FORMAT).keys() >= {
        *REQUIRED_KEYS,
        *SIDES,
    }:
        raise StorageError(f"{folder / CONFIG_FILE} is not one of our models, and saving would replace it. Move it.")
    with nullcontext(folder) if folder.is_dir() else replacing(folder) as target:
        write_bytes(
            target / _WEIGHTS, serialize_weights(model.state_dict(), _companions(tokenizer, architecture, config))
        )
        write_bytes(target / FILE_NAME, tokenizer.model)
        write_config(target, architecture, config)


def _companions(tokenizer: Tokenizer, architecture: Architecture, config: TranslatorConfig) -> Companions:
    """The weights' shapes would not show other heads or norms. The decoding settings are free to be edited."""
    design = f"{architecture.fingerprint()} {config.model.heads} {config.model.norm}"
    return {FILE_NAME: tokenizer.model, CONFIG_FILE: design.encode()}


def write_config(folder: Path, architecture: Architecture, config: TranslatorConfig) -> None:
    """Keys that a user has added stay."""
    path = folder / CONFIG_FILE
    earlier = read_versioned_json(path, FORMAT) if path.is_file() else {}
    notes = {key: value for key, value in earlier.items() if key not in (*DEFAULTS, "onnx")}
    write_json(path, notes | architecture.to_json() | config.to_json())

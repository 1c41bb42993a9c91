"""Reading and writing a model folder, which holds everything that is needed to translate."""

from __future__ import annotations

import json
import zlib
from contextlib import nullcontext
from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor, uint8

from oodnas.data.lexicon.files import lexicon_path, write_lexicon
from oodnas.data.lexicon.table import Lexicon
from oodnas.data.tokenizer import FILE_NAME, Tokenizer
from oodnas.errors import DamagedError, SettingsError, StorageError
from oodnas.model.architecture import DEFAULTS, SIDES, Architecture
from oodnas.model.seq2seq import Seq2Seq
from oodnas.storage.files import read_versioned_json, replacing, write_bytes, write_json
from oodnas.translation.model_config import (
    CONFIG_FILE,
    FORMAT,
    REQUIRED_KEYS,
    TranslatorConfig,
    find_model,
    read_config,
)

_WEIGHTS = "model.safetensors"
_KEY = "oodnas_crc32"
_SHORTEST_ROW = 8  # a row at least this long is all zeros only if the file is damaged

Weights = dict[str, Tensor]
Companions = dict[str, bytes]  # by file name: the content that the weights depend on, to be checksummed


def read_model(path: Path) -> tuple[Seq2Seq, Tokenizer, Architecture, TranslatorConfig]:
    """Read a model folder, or the run folder that holds it. Nothing that the files name is ever imported."""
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
        raise mismatch  # before a huge model is allocated
    with torch.random.fork_rng(devices=[]):
        model = Seq2Seq(architecture.candidates(), config.model, len(tokenizer))
    try:
        model.load_state_dict(weights)
    except RuntimeError as error:
        raise mismatch from error
    return model, tokenizer, architecture, config


def write_model(
    folder: Path,
    model: Seq2Seq,
    tokenizer: Tokenizer,
    architecture: Architecture,
    config: TranslatorConfig,
    lexicon: Lexicon | None = None,
) -> None:
    """Write the model's files. Any other files in the folder are kept, and so is a lexicon."""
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
        if lexicon and not lexicon_path(target).exists():
            write_lexicon(target, lexicon)
        write_config(target, architecture, config)


def write_config(folder: Path, architecture: Architecture, config: TranslatorConfig) -> None:
    """Write `config.json`, keeping any keys that a user has added."""
    path = folder / CONFIG_FILE
    earlier = read_versioned_json(path, FORMAT) if path.is_file() else {}
    notes = {key: value for key, value in earlier.items() if key not in (*DEFAULTS, "onnx")}
    write_json(path, notes | architecture.to_json() | config.to_json())


def serialize_weights(weights: Weights, companions: Companions) -> bytes:
    sums = {name: zlib.crc32(content) for name, content in companions.items()}
    return save(weights, metadata={_KEY: json.dumps({"weights": _checksum(weights), **sums})})


def read_weights(path: Path, companions: Companions) -> Weights:
    """Read and verify the weights. An early file without checksums is refused only if it is plainly damaged."""
    try:
        with safe_open(path, framework="pt") as file:
            weights = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118  # it is no dict
            stored = json.loads((file.metadata() or {}).get(_KEY, "null"))
        is_whole = stored["weights"] == _checksum(weights) if stored else all(map(_is_undamaged, weights.values()))
        others = [name for name, content in companions.items() if stored and stored[name] != zlib.crc32(content)]
    except (OSError, SafetensorError, ValueError, LookupError, TypeError) as error:
        raise DamagedError(f"{path} is missing or damaged. Restore it from a copy.") from error
    if not is_whole:
        raise DamagedError(f"{path} is damaged: these are not the weights that were saved. Restore it from a copy.")
    if others:
        raise DamagedError(
            f"{path.with_name(others[0])} is damaged: it does not fit the weights. Restore it from a copy."
        )
    return weights


def _companions(tokenizer: Tokenizer, architecture: Architecture, config: TranslatorConfig) -> Companions:
    """Return what the weights depend on. Their shapes do not show heads or norm placement. Decoding may be edited."""
    design = f"{architecture.fingerprint()} {config.model.heads} {config.model.norm}"
    return {FILE_NAME: tokenizer.model, CONFIG_FILE: design.encode()}


def _checksum(weights: Weights) -> int:
    total = 0
    for name in sorted(weights):
        total = zlib.crc32(weights[name].detach().cpu().reshape(-1).view(uint8).numpy().data, total)
    return total


def _is_undamaged(tensor: Tensor) -> bool:
    has_rows = tensor.dim() == 2 and tensor.size(1) >= _SHORTEST_ROW
    return bool(tensor.isfinite().all()) and not (has_rows and bool(tensor.eq(0).all(1).any()))

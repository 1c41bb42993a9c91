"""Opening whatever a user names as a model. Only what that model needs is imported."""

import re
from os import PathLike, fspath
from pathlib import Path

from oodnas.errors import StorageError, require
from oodnas.translation.model_config import OPTIONS_FILE, find_model
from oodnas.translation.onnx_translator import OnnxTranslator, is_onnx_export
from oodnas.translation.translator import BaseTranslator

_HUB_ID = re.compile(r"(hf://)?((\w[\w.-]*)/\w[\w.-]*)(?:@(.+))?")
_OUR_FILES = ["config.json", "README.md", "tokenizer.model", "model.safetensors", "*coder.onnx"]


def locate(name: str | PathLike[str]) -> Path:
    """Return the model's folder. `OWNER/NAME[@REVISION]` is a hub id, unless OWNER is a folder here, or `runs`."""
    found = _HUB_ID.fullmatch(name) if isinstance(name, str) else None
    if found and (found[1] or not (found[3] == "runs" or Path(found[3]).exists())):
        return find_model(_from_the_hub(found[2], found[4]))
    folder = find_model(Path(fspath(name)).expanduser())
    if (folder / "model.bin").is_file() and (folder / OPTIONS_FILE).is_file():
        raise StorageError(f"{folder} is for CTranslate2 to run. Name the model that it came from, or an ONNX export.")
    return folder


def _from_the_hub(repository: str, revision: str | None) -> Path:
    require("huggingface_hub", f"{repository} holds no trained model here. To fetch it from the Hugging Face hub")
    from huggingface_hub import snapshot_download

    try:
        return Path(snapshot_download(repository, revision=revision, allow_patterns=_OUR_FILES))
    except Exception as error:  # its errors share no base, and vary with its HTTP library
        raise StorageError(
            f"{repository} holds no trained model here, and the Hugging Face hub did not give one "
            f"({type(error).__name__}). Check the name, the network, and for a private model your login."
        ) from error


def load_translator(name: str | PathLike[str], device: str = "auto") -> BaseTranslator:
    if is_onnx_export(folder := locate(name)):
        return OnnxTranslator(folder, device)
    from oodnas.translation.torch_translator import Translator

    return Translator.load(folder, device)

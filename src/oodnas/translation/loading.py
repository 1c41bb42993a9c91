"""Opening whatever a user names as a model. Only what that model needs is imported."""

import re
from os import PathLike, fspath
from pathlib import Path
from typing import TYPE_CHECKING

from oodnas.corpora.languages import same_language
from oodnas.errors import SettingsError, StorageError, require
from oodnas.storage.files import file_digest, fingerprint
from oodnas.translation.corrections import read_corrections
from oodnas.translation.model_config import OPTIONS_FILE, TextConfig, find_model, read_config, transformers_type
from oodnas.translation.onnx_translator import OnnxTranslator
from oodnas.translation.translator import BaseTranslator

if TYPE_CHECKING:
    import torch

_HUB_ID = re.compile(r"(hf://)?((\w[\w.-]*)/\w[\w.-]*)(?:@(.+))?")
_SMALL_FILES = ["*.json", "README.md", "LICENSE*", "*.model", "*.spm", "*.tsv"]  # no code is ever fetched
# The first of these that a model has is used. A .bin file is read with torch's safe loader, which runs no code.
_WEIGHTS = (["model*.safetensors", "encoder.onnx", "decoder.onnx"], ["pytorch_model*.bin"])


def locate(name: str | PathLike[str], with_weights: bool = True) -> Path:
    """Return the model's folder. `OWNER/NAME[@REVISION]` is a hub id, unless OWNER is a folder here, or `runs`."""
    if found := _hub_id(name):
        folder = find_model(_from_the_hub(found[2], found[4], _SMALL_FILES, quiet=True))
        for patterns in _WEIGHTS if with_weights else ():
            _from_the_hub(found[2], folder.name, patterns, quiet=bool(weight_files(folder)))
            if weight_files(folder):
                break
        return folder
    folder = find_model(Path(fspath(name)).expanduser())
    if (folder / "model.bin").is_file() and (folder / OPTIONS_FILE).is_file():
        raise StorageError(f"{folder} is for CTranslate2 to run. Name the model that it came from, or an ONNX export.")
    return folder


def named_model(name: str, key: str, with_weights: bool = True) -> Path:
    """Return the model folder that the setting `key` names."""
    try:
        return locate(name, with_weights)
    except StorageError as error:
        raise SettingsError(f"{key}: {error}") from error


def public_name(name: str | PathLike[str]) -> str:
    """Return the model's hub id, or its folder's name without the path, which a published card must not show."""
    if found := _hub_id(name):
        return found[2]
    folder = Path(name).expanduser().resolve()
    return folder.parent.name if folder.name == "model" else folder.name


def weight_files(folder: Path) -> list[Path]:
    found = (sorted(path for pattern in patterns for path in folder.glob(pattern)) for patterns in _WEIGHTS)
    return next(filter(None, found), [])


def weights_digest(folder: Path) -> str:
    """Return a short hash of the weights in a model folder."""
    own = folder / "model.safetensors"
    if not (digests := list(map(file_digest, [own] if own.is_file() else weight_files(folder)))):
        raise StorageError(f"{folder} holds no weights. Restore it from a copy.")
    return fingerprint(digests) if digests[1:] else digests[0][-16:]


def text_config(
    name: str | PathLike[str],
    src: str | None = None,
    tgt: str | None = None,
    device: "torch.device | None" = None,
    adds_languages: bool = False,
) -> TextConfig:
    """Return the model's languages and decoding, without its weights. Refuse other languages, or too small a device."""
    if transformers_type(folder := locate(name, with_weights=False)):
        from oodnas.translation.pretrained.folder import PretrainedFolder

        pretrained = PretrainedFolder(folder, public_name(name), adds_languages)
        if device:
            pretrained.check_memory(device)
        return pretrained.open_text(src, tgt)[1]
    config = read_config(folder)[1]
    if not (same_language(src or config.src, config.src) and same_language(tgt or config.tgt, config.tgt)):
        raise SettingsError(
            f"{name} translates {config.src} to {config.tgt}, not {src or config.src} to {tgt or config.tgt}. "
            "Give a model for those languages."
        )
    return config


def load_translator(
    name: str | PathLike[str],
    device: str = "auto",
    src: str | None = None,
    tgt: str | None = None,
    adds_languages: bool = False,
) -> BaseTranslator:
    """`src` and `tgt` choose among a pretrained model's languages. One of ours must have them."""
    if transformers_type(folder := locate(name, with_weights=False)):
        from oodnas.model.devices import choose_device
        from oodnas.translation.pretrained.folder import PretrainedFolder
        from oodnas.translation.pretrained.translator import PretrainedTranslator

        pretrained, target = PretrainedFolder(folder, public_name(name), adds_languages), choose_device(device)
        pretrained.check_memory(target)
        tokenizer, config = pretrained.open_text(src, tgt)
        corrections = read_corrections(folder, (config.src, config.tgt))
        locate(name)  # only now are the weights fetched
        return PretrainedTranslator(pretrained.open_model().to(target), tokenizer, config, pretrained, corrections)
    if src or tgt:
        text_config(folder, src, tgt)
    if "onnx" in read_config(folder := locate(name))[0]:
        return OnnxTranslator(folder, device)
    from oodnas.translation.torch_translator import Translator

    return Translator.load(folder, device)


def _hub_id(name: str | PathLike[str]) -> re.Match[str] | None:
    found = _HUB_ID.fullmatch(name) if isinstance(name, str) else None
    return found if found and (found[1] or not (found[3] == "runs" or Path(found[3]).exists())) else None


def _from_the_hub(repository: str, revision: str | None, patterns: list[str], quiet: bool) -> Path:
    require("huggingface_hub", f"{repository} holds no trained model here. To fetch it from the Hugging Face hub")
    from huggingface_hub import snapshot_download
    from huggingface_hub.utils.tqdm import tqdm

    class Bar(tqdm):
        def __init__(self, *arguments: object, **options: object) -> None:
            super().__init__(*arguments, **options | {"disable": quiet})  # type: ignore[no-untyped-call]

    try:
        return Path(snapshot_download(repository, revision=revision, allow_patterns=patterns, tqdm_class=Bar))
    except Exception as error:  # its errors share no base, and vary with its HTTP library
        raise StorageError(
            f"{repository} holds no trained model here, and the Hugging Face hub did not give one "
            f"({type(error).__name__}). Check the name, the network, and for a private model your login."
        ) from error

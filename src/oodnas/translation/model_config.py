"""Finding a model folder, and the settings in its `config.json` other than the architecture."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

from oodnas.config.settings import DecodeSettings, ModelSettings, Settings
from oodnas.config.settings.base import Count, Language, Natural, Section
from oodnas.errors import SettingsError, StorageError
from oodnas.storage.files import read_versioned_json
from oodnas.storage.migrations import upgrade_model

FORMAT = 3  # the newest. A model is written in its architecture's format
CONFIG_FILE = "config.json"
TUNED_FILE = "oodnas.json"  # in a transformers folder that we tuned: its languages and decoding
OPTIONS_FILE = "decoding.json"  # in an export for CTranslate2

# A setting that is not listed here never reaches a model file.
_SCHEMA: dict[str, set[str] | bool] = {
    **dict.fromkeys(("src", "tgt", "max_tokens", "moses", "slots", "put_back"), True),
    "model": {"width", "ffn", "heads", "layers", "dropout", "norm"},
    "decode": {"beam", "length_penalty", "repeat_penalty"},
}
REQUIRED_KEYS = _SCHEMA.keys() - {"slots", "put_back"}
AnyConfig = TypeVar("AnyConfig", bound="TextConfig")


class TextConfig(Section):
    """What every translator has, pretrained ones too."""

    src: Language
    tgt: Language
    max_tokens: Count
    decode: DecodeSettings

    def decoding_with(self: AnyConfig, decode: DecodeSettings) -> AnyConfig:
        return self.model_copy(update={"decode": decode})


class TranslatorConfig(TextConfig):
    moses: bool
    model: ModelSettings
    slots: bool = False  # whether it was trained to carry slots through
    put_back: Natural | None = None  # a word that is left out is put back if it was seen at most this often

    @classmethod
    def of_run(cls, settings: Settings, slots: bool) -> "TranslatorConfig":
        text = settings.data.model_dump(include={"src", "tgt", "max_tokens", "moses"})
        return cls(**text, model=settings.model, decode=settings.decode, slots=slots)

    def to_json(self) -> dict[str, Any]:
        return self.model_dump(include=_SCHEMA, exclude_none=True)


def find_model(path: Path) -> Path:
    """Return the model folder that `path` is, or that the run in `path` holds."""
    for folder in (path / "model", path):
        if (folder / CONFIG_FILE).is_file():
            return folder
    raise StorageError(f"{path} holds no trained model. Give the model folder of a finished run.")


def transformers_type(folder: Path) -> str | None:
    """Return the `model_type` of a transformers folder, and None for any other."""
    with suppress(OSError, ValueError, LookupError, TypeError):
        content = json.loads((folder / CONFIG_FILE).read_bytes())
        return None if "decode" in content else str(content["model_type"])
    return None


def read_config(folder: Path) -> tuple[dict[str, Any], TranslatorConfig]:
    """Return the whole content of `config.json`, and the `TranslatorConfig` parsed from it."""
    if transformers_type(folder):
        raise StorageError(f"{folder} is a transformers model, and this needs one of ours. Distil it into one first.")
    content = upgrade_model(read_versioned_json(folder / CONFIG_FILE, FORMAT))
    try:
        return content, TranslatorConfig.parse({key: value for key, value in content.items() if key in _SCHEMA})
    except SettingsError as error:
        raise StorageError(f"{folder / CONFIG_FILE} is damaged. Restore it from a copy.\n{error}") from error

"""Finding a model folder, and the settings in its `config.json` other than the architecture."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from oodnas.errors import SettingsError, StorageError
from oodnas.settings import DecodeSettings, ModelSettings, Settings
from oodnas.settings.base import Count, Language, Section
from oodnas.storage.files import read_versioned_json
from oodnas.storage.migrations import upgrade_model

FORMAT = 2  # the newest. A model is written in its architecture's format
CONFIG_FILE = "config.json"
OPTIONS_FILE = "decoding.json"  # in an export for CTranslate2

# A setting that is not listed here never reaches a model file.
_SCHEMA: dict[str, set[str] | bool] = {
    **dict.fromkeys(("src", "tgt", "max_tokens", "moses", "slots"), True),
    "model": {"width", "ffn", "heads", "layers", "dropout", "norm"},
    "decode": {"beam", "length_penalty", "repeat_penalty"},
}
REQUIRED_KEYS = _SCHEMA.keys() - {"slots"}


class TranslatorConfig(Section):
    src: Language
    tgt: Language
    max_tokens: Count
    moses: bool
    model: ModelSettings
    decode: DecodeSettings
    slots: bool = False  # whether it was trained to carry slots through

    @classmethod
    def of_run(cls, settings: Settings, slots: bool) -> TranslatorConfig:
        text = settings.data.model_dump(include={"src", "tgt", "max_tokens", "moses"})
        return cls(**text, model=settings.model, decode=settings.decode, slots=slots)

    def decoding_with(self, decode: DecodeSettings) -> TranslatorConfig:
        return self.model_copy(update={"decode": decode})

    def to_json(self) -> dict[str, Any]:
        return self.model_dump(include=_SCHEMA)


def find_model(path: Path) -> Path:
    """Return the model folder that `path` is, or that the run in `path` holds."""
    for folder in (path / "model", path):
        if (folder / CONFIG_FILE).is_file():
            return folder
    raise StorageError(f"{path} holds no trained model. Give the model folder of a finished run.")


def named_model(name: str, key: str) -> Path:
    """Return the model folder that the setting `key` names."""
    try:
        return find_model(Path(name).expanduser())
    except StorageError as error:
        raise SettingsError(f"{key}: {error}") from error


def read_config(folder: Path) -> tuple[dict[str, Any], TranslatorConfig]:
    """Return the whole content of `config.json`, and the `TranslatorConfig` parsed from it."""
    content = upgrade_model(read_versioned_json(folder / CONFIG_FILE, FORMAT))
    try:
        return content, TranslatorConfig.parse({key: value for key, value in content.items() if key in _SCHEMA})
    except SettingsError as error:
        raise StorageError(f"{folder / CONFIG_FILE} is damaged. Restore it from a copy.\n{error}") from error

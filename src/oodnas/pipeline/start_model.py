"""`init_from`: what a run takes over from the model that it fine-tunes."""

from pathlib import Path

from oodnas.decoding.model_config import CONFIG_FILE, find_model, read_config
from oodnas.errors import SettingsError, StorageError
from oodnas.model.architecture import Architecture, find_architecture
from oodnas.progress import log
from oodnas.settings import Settings
from oodnas.settings.keys import flatten, override_key

_SLOTS = 0.9  # of the pairs, if the model knows slots


def named_model(name: str, key: str) -> Path:
    """Return the model folder that the setting `key` names."""
    try:
        return find_model(Path(name).expanduser())
    except StorageError as error:
        raise SettingsError(f"{key}: {error}") from error


def carry_over(settings: Settings) -> Settings:
    if not settings.init_from:
        return settings
    folder = named_model(settings.init_from, "init_from")
    if Path(settings.out).expanduser().resolve() in (folder.resolve(), folder.resolve().parent):
        raise SettingsError(f"init_from: a run in {settings.out} would replace that model. Choose another out=.")
    content, config = read_config(folder)
    own, asked = flatten(config.model_dump(include={"model", "decode"})), flatten(settings.model_dump())
    fixed = {key: value for key, value in own.items() if key.startswith("model.") and key != "model.dropout"}
    fixed["data.moses"] = config.moses
    for key in map(override_key, settings.command):
        if key in fixed and asked[key] != fixed[key]:
            raise SettingsError(f"{key}: it is {fixed[key]} in {folder}, and fine-tuning keeps that. Leave it out.")
    given = settings.architecture and find_architecture(settings.architecture, config.model.layers)
    if given and given != Architecture.from_json(content, folder):
        raise SettingsError(f"architecture: fine-tuning keeps that of {folder}. Leave it out.")
    if (config.src, config.tgt) != (languages := (settings.data.src, settings.data.tgt)):
        log.warning(
            "%s translates %s to %s, and is being tuned for %s to %s.", folder, config.src, config.tgt, *languages
        )
    own["recipe.slots"] = _SLOTS * config.slots
    values = fixed | {key: value for key, value in own.items() if key in settings.automatic}
    return settings.with_values(values | {"architecture": str(folder / CONFIG_FILE), "data.vocabulary": str(folder)})

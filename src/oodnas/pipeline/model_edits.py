"""A user's edits of the model's `config.json`, which outlast further training and rescoring."""

from oodnas.decoding.model_config import CONFIG_FILE, TranslatorConfig, read_config
from oodnas.errors import StorageError
from oodnas.runs.folder import RunFolder


def with_edits(config: TranslatorConfig, folder: RunFolder) -> TranslatorConfig:
    """Return `config` with the values that the user has changed in the stored model. A changed command wins."""
    stored = folder.read_config()
    try:
        if not (stored and (folder.model / CONFIG_FILE).is_file()):
            return config
        theirs = read_config(folder.model)[1]
    except StorageError:  # it is about to be made again
        return config
    ours, edited = config.decode.model_dump(), theirs.decode.model_dump(exclude={"real_text"})
    edits = {key: value for key, value in edited.items() if ours[key] == stored["decode"][key]}
    return config.model_copy(update={"decode": config.decode.model_copy(update=edits), "max_tokens": theirs.max_tokens})

"""Settings as dotted keys, and which of them may change while a run keeps its folder."""

from collections.abc import Iterable
from typing import Any

Tree = dict[str, Any]  # settings as plain data: by section, or by dotted key

# These may change without making a different run, so they stay out of its folder's name.
FREE_KEYS = (
    "command",
    "own_presets",
    "out",
    "device",
    "until",
    "plugins",
    "checkpoint_every",
    "checkpoint_minutes",
    "log_every",
    "tensorboard",
    "train.steps",
    "data.check_hashes",
    "compute",
)
# These say where a corpus is. Files may move, so their content is compared instead, by fingerprint.
SOURCE_KEYS = ("data.train", "data.valid", "data.test", "data.tests", "data.ood_valid")
MODEL_KEYS = ("init_from", "data.vocabulary", "back_translation.model", "distillation.teacher")
LOCATION_KEYS = (
    "architecture",
    "back_translation.text",
    "distillation.text",
    "data.dictionary",
    "data.domain_text",
    *MODEL_KEYS,
    *SOURCE_KEYS,
)
MODEL_SIZES = ("model.width", "model.ffn", "model.heads", "model.layers")  # what a `model=` preset sets
# These may be `auto`: they then follow from the corpus's size, or from the model that is fine-tuned.
AUTOMATIC_KEYS = (
    *("data.vocab_size", "model.width", "model.ffn", "model.dropout", "recipe.slots"),
    *("train.steps", "train.validate_every", "train.lr", "train.weight_decay", "train.label_smoothing"),
    *("search.steps", "search.warmup_steps", "search.lr", "search.lr_warmup", "search.architecture_lr"),
    *("hypergradient.every", "select.steps", "select.size", "select.lr_warmup", "space.settings", "train.lr_warmup"),
    *("decode.beam", "decode.length_penalty", "decode.repeat_penalty"),
)
# Halving can vary these, each up or down by its factor.
VARIED_KEYS = {
    "data.vocab_size": 2,
    "model.width": 1.3,
    "model.layers": 1.5,
    "model.dropout": 2,
    "train.lr": 1.4,
    "recipe.invented_words": 2,
}
# A stored run can continue with new values of these, and keeps its earlier work.
REVISABLE_KEYS = ("search.steps", "decode", "data.tests")


def is_under(key: str, sections: Iterable[str]) -> bool:
    """Return whether `key` is one of `sections`, or lies inside one."""
    return any(key == section or key.startswith(f"{section}.") for section in sections)


def flatten(tree: Tree, prefix: str = "") -> Tree:
    flat: Tree = {}
    for key, value in tree.items():
        flat |= flatten(value, f"{prefix}{key}.") if isinstance(value, dict) else {f"{prefix}{key}": value}
    return flat


def with_values(tree: Tree, values: Tree, prefix: str = "") -> Tree:
    """Return a copy of `tree` in which these dotted keys have these values."""
    return {
        key: with_values(value, values, f"{prefix}{key}.")
        if isinstance(value, dict)
        else values.get(f"{prefix}{key}", value)
        for key, value in tree.items()
    }


def override_key(override: str) -> str:
    """Return the key or group that a command-line override sets."""
    return override.partition("=")[0].lstrip("+~")

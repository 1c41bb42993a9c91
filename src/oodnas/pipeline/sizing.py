"""The values that follow from a corpus's size. docs/robustness.md gives the rules, and what they rest on."""

from typing import Any

from oodnas.data.size import measure_corpora
from oodnas.progress import log
from oodnas.settings import Settings
from oodnas.settings.unused import why_unused

_ENOUGH_PAIRS = 1_000_000  # to know that a corpus is large
_REFERENCE_MEGABYTES, _REFERENCE_STEPS = 1.7, 3600  # steps grow with the root of the size
_FEWEST_STEPS, _MOST_STEPS = 600, {"quick": 12_000, "small": 30_000}
_VALIDATIONS = 10
_SEARCH_SHARE = 1 / 5  # of the training's steps
_WARMUP_SHARE = 2 / 3  # of a supernet's steps
# Halving's proposals, and its finalists' share of the training's steps. Without a search, it gets that time too.
_AFTER_A_SEARCH, _WITHOUT_A_SEARCH = (4, 1 / 6), (8, 1 / 4)
_ARCHITECTURE_TRAVEL, _MOST_ARCHITECTURE_LR = 10, 0.05  # the rate times the steps: a longer search averages more
_FEWEST_HYPERGRADIENTS, _RAREST_HYPERGRADIENT = 10, 7  # in a stage; in steps, and prime so that logged steps catch it
# By scale: from how many megabytes, the width, the vocabulary and the dropout.
_SIZES = {
    "quick": [(0, 128, 4000, 0.2), (1, 128, 4000, 0.1), (4, 192, 4000, 0.1), (20, 256, 8000, 0.1)],
    "small": [(0, 256, 4000, 0.3), (4, 256, 8000, 0.2), (20, 512, 16_000, 0.1)],
}
_FINE_TUNING_EPOCHS, _BYTES_PER_TARGET_TOKEN = 20, 7


def values_for(megabytes: float, scale: str) -> dict[str, Any]:
    """A scale that has no rules keeps its own values."""
    if scale not in _SIZES:
        return {}
    _, width, vocabulary, dropout = max(row for row in _SIZES[scale] if megabytes >= row[0])
    steps = _REFERENCE_STEPS * (megabytes / _REFERENCE_MEGABYTES) ** 0.5
    return {
        "train.steps": int(min(max(round(steps, -2), _FEWEST_STEPS), _MOST_STEPS[scale])),
        "data.vocab_size": vocabulary,
        "model.width": width,
        "model.dropout": dropout,
        "train.weight_decay": 0.1,
    }


def _fine_tuning_values(megabytes: float, batch_tokens: int) -> dict[str, Any]:
    steps = _FINE_TUNING_EPOCHS * megabytes * 1e6 / _BYTES_PER_TARGET_TOKEN / batch_tokens
    return {"train.steps": int(min(max(round(steps, -1), 50), _MOST_STEPS["quick"]))}


def _of_training(settings: Settings) -> dict[str, Any]:
    width, steps, is_quick = settings.model.width, settings.train.steps, settings.scale == "quick"
    return {
        "train.validate_every": max(steps // _VALIDATIONS, 1),
        "model.ffn": width * (2 if is_quick else 4),
        "train.lr": round((6e-3 if is_quick else 4e-3) * (128 / width) ** 0.5, 4),
    }


def _of_choosing(settings: Settings) -> dict[str, Any]:
    steps, search = settings.effort * settings.train.steps, settings.search
    proposals, share = _AFTER_A_SEARCH if settings.searches else _WITHOUT_A_SEARCH
    return {
        "search.steps": max(round(steps * _SEARCH_SHARE), search.stages),
        "select.steps": max(round(steps * share), 1),
        "select.size": proposals,
    }


def _of_supernet(settings: Settings) -> dict[str, Any]:
    search = settings.search
    stages = search.stages if search.keep_weights else 1  # that one supernet lasts for
    steps = search.steps * stages // search.stages
    return {
        "search.warmup_steps": min(int(steps * _WARMUP_SHARE), steps - stages),
        "search.lr": settings.train.lr,
        "search.lr_warmup": min(settings.train.lr_warmup, max(steps // 12, 1)),
    }


def _of_architecture(settings: Settings) -> dict[str, Any]:
    search = settings.search
    steps = search.learning_steps * (search.stages if search.keep_weights else 1)
    return {
        "search.architecture_lr": round(min(_ARCHITECTURE_TRAVEL / steps, _MOST_ARCHITECTURE_LR), 6),
        "hypergradient.every": min(max(search.learning_steps // _FEWEST_HYPERGRADIENTS, 1), _RAREST_HYPERGRADIENT),
    }


def _automatic(settings: Settings, values: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in values.items() if key in settings.automatic}


def fit_to_corpus(settings: Settings) -> Settings:
    """Settle every value that is still `auto`. Some follow from the width and the steps, whoever chose those."""
    pairs, size = measure_corpora(settings.data, min(settings.data.max_pairs or _ENOUGH_PAIRS, _ENOUGH_PAIRS))
    if settings.init_from:
        rules = _fine_tuning_values(size / 1e6, settings.train.batch_tokens)
    else:
        rules = values_for(size / 1e6, settings.scale)
    values = _automatic(settings, rules)
    for dependent in (*([_of_training] if rules else []), _of_choosing, _of_supernet, _of_architecture):
        values |= _automatic(settings, dependent(settings.with_values(values)))
    tree = settings.model_dump()
    if chosen := " ".join(f"{key}={value}" for key, value in values.items() if not why_unused(key, tree)):
        log.info("For %s pairs of %.2g MB, auto is: %s", f"{pairs:,}", size / 1e6, chosen)
    return settings.with_values(values).model_copy(update={"automatic": ()})

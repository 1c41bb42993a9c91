"""Resolving every setting whose value is `auto`. docs/configuration.md gives the main rules.

`choose_scale` runs first, because a scale is a preset that supplies the other values. `settle` resolves the rest, from
the model being fine-tuned, the corpus and the machine. Imports that load torch are local, because torch takes seconds
to load and a mistyped setting should be refused at once.
"""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from oodnas.config.presets import Composed, Presets
from oodnas.config.settings import Settings
from oodnas.config.settings.keys import (
    AUTOMATIC_KEYS,
    MODEL_SIZES,
    VARIED_KEYS,
    Tree,
    flatten,
    is_under,
    override_key,
    with_values,
)
from oodnas.config.settings.unused import why_unused
from oodnas.errors import SettingsError
from oodnas.plugins import load_plugins
from oodnas.progress import log

if TYPE_CHECKING:
    import torch

ALWAYS_QUICK = ("demo", "toy")  # data presets for which `scale=auto` is always quick
_PAPER_CORPORA = ("en_ig", "en_ha", "en_ga", "en_de", "en_fr", "en_cs")
_FEWEST_PAIRS = {"paper": 1_000_000, "small": 50_000, "quick": 0}  # training pairs that each scale needs
_SLOTS = 0.9  # the share of pairs that get slots in fine-tuning, if the model was trained with slots

_ENOUGH_PAIRS = 10_000_000  # counting stops here: the corpus is large
# Steps grow with the square root of the corpus size.
_REFERENCE_MEGABYTES, _REFERENCE_STEPS = 1.7, {"quick": 1800, "small": 3600}
_FEWEST_STEPS, _MOST_STEPS = 600, {"quick": 12_000, "small": 200_000}
_FEWEST_GPU_EPOCHS = 3
_LR_WARMUP_SHARE = 1 / 9  # of the steps, up to the scale's own warm-up
_VALIDATIONS = 10
_SEARCH_SHARE = 1 / 12  # of `train.steps`. With halving, it then takes about a quarter of the run
_WARMUP_SHARE = 2 / 3  # of a supernet's steps
# Halving's proposals, and `select.steps` as a share of `train.steps`. With no search, it gets that time too.
_AFTER_A_SEARCH, _WITHOUT_A_SEARCH = (4, 1 / 24), (8, 1 / 15)
# Shorter trials always chose the widest and shallowest model, which learns soonest but ends no better.
_OF_SIZE, _STEPS_TO_CHOOSE_SIZES = ("data.vocab_size", *MODEL_SIZES), 400
_ARCHITECTURE_TRAVEL = 10  # the architecture's learning rate times its steps, so that a longer search averages more
_MOST_ARCHITECTURE_LR = 0.15
_FEWEST_HYPERGRADIENTS = 3  # per stage
_RAREST_HYPERGRADIENT = 7  # the largest `hypergradient.every`: prime, so that some logged steps have a hypergradient
# By scale, rows of: least corpus size in megabytes, width, vocabulary size, dropout.
_SIZES = {
    "quick": [(0, 128, 4000, 0.2), (1, 128, 4000, 0.1), (12, 192, 4000, 0.1), (20, 256, 8000, 0.1)],
    "small": [(0, 256, 4000, 0.3), (4, 256, 8000, 0.2), (20, 256, 8000, 0.1), (200, 512, 16_000, 0.1)],
}
_FINE_TUNING_EPOCHS, _PRETRAINED_EPOCHS, _BYTES_PER_TARGET_TOKEN = 20, 2, 7
_FEW_PAIRS = 600  # of which 5% are the 30 that a comparison needs
_FINE_TUNING_LR = 2e-3
_PRETRAINED_LR = {"t5": 3e-4, "marian": 5e-5, "m2m_100": 5e-5}  # only T5's has been tried on real weights
_ONLY_FOR_OUR_MODELS = (
    *("architecture", "data.moses", "data.vocabulary", "method.trains_on_shift", "decode.repeat_penalty"),
    *("recipe.slots", "recipe.invented_words"),
)


def choose_scale(command: Composed) -> str:
    """Return what `scale=auto` means: `quick` on a CPU, and on a GPU the largest scale that the corpus can fill.

    `command` has been composed at `scale=quick`.
    """
    if command.groups["data"] in ALWAYS_QUICK:
        return "quick"
    from oodnas.data.prepare import measure_corpora
    from oodnas.model.devices import device_type

    if device_type(str(command.tree["device"])) != "cuda":
        return "quick"
    largest = "paper" if command.groups["program"] == "paper" else "small"  # the paper's sizes take days
    if largest == "paper" and command.groups["data"] in _PAPER_CORPORA:
        return "paper"
    settings = Settings.parse(with_provisional_values(command.tree, command.presets, "quick") | {"out": ""})
    load_plugins(settings.plugins)
    enough = _FEWEST_PAIRS[largest]
    pairs, _ = measure_corpora(settings.data, min(enough, settings.data.max_pairs or enough))
    scale = next(name for name, fewest in _FEWEST_PAIRS.items() if pairs >= fewest)
    log.info("scale=auto is %s for %s%s pairs on a GPU.", scale, "at least " * (scale == largest), f"{pairs:,}")
    return scale


def with_provisional_values(tree: Tree, presets: Presets, scale: str | None) -> Tree:
    """Replace each `auto` by the scale's own value, and list its key under `automatic` for `settle`.

    The settings can then be checked before any data is read.
    """
    if not (automatic := [key for key, value in flatten(tree).items() if key in AUTOMATIC_KEYS and value == "auto"]):
        return tree
    own = flatten(presets.compose([f"scale={scale}", "experiment=paper"]).tree)
    return with_values(tree, {key: own[key] for key in automatic}) | {"automatic": automatic}


def settle(
    settings: Settings,
    device: torch.device,
    stored: Tree | None = None,
    check: Callable[[Settings], object] | None = None,
) -> Settings:
    """Return the settings with no `auto` left.

    `stored` is the run's stored config, if it has started. `check` can refuse the settings before the corpus is read.
    """
    if settings.init_from:
        settings = _fit_to_start_model(settings, settings.init_from, device)
        settings = _keeping_few_pairs(settings, stored)
    if settings.automatic:
        if check:
            check(settings)
        settings = _fit_to_corpus(settings)
    return _fit_to_machine(settings, device, stored)


def _fit_to_start_model(settings: Settings, name: str, device: torch.device) -> Settings:
    """Copy the architecture, sizes, vocabulary and decoding settings from the model being fine-tuned."""
    from oodnas.model.architecture import Architecture, find_architecture
    from oodnas.translation.loading import named_model
    from oodnas.translation.model_config import CONFIG_FILE, read_config, transformers_type

    folder = named_model(name, "init_from", with_weights=False)
    if Path(settings.out).expanduser().resolve() in (folder.resolve(), folder.resolve().parent):
        raise SettingsError(f"init_from: a run in {settings.out} would replace that model. Choose another out=.")
    if settings.data.dictionary:
        raise SettingsError("data.dictionary: it is not known which words init_from has seen. Use a glossary instead.")
    if transformers_type(folder):
        return _fit_to_pretrained(settings, name, folder, device)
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
    own |= {"recipe.slots": _SLOTS * config.slots, "train.lr": _FINE_TUNING_LR, "train.label_smoothing": 0.1}
    values = fixed | {key: value for key, value in own.items() if key in settings.automatic}
    return settings.with_values(values | {"architecture": str(folder / CONFIG_FILE), "data.vocabulary": str(folder)})


def _keeping_few_pairs(settings: Settings, stored: Tree | None) -> Settings:
    """Hold nothing out of a corpus whose held-out sets would be too small to tell anything."""
    from oodnas.data.prepare import measure_corpora

    if (settings.data.valid and settings.data.test) or "data.held_out" in map(override_key, settings.command):
        return settings
    is_few = stored["data"]["held_out"] == 0 if stored else measure_corpora(settings.data, _FEW_PAIRS)[0] < _FEW_PAIRS
    return settings.with_values({"data.held_out": 0}) if is_few else settings


def _fit_to_pretrained(settings: Settings, name: str, folder: Path, device: torch.device) -> Settings:
    """Take the decoding settings from a transformers model, and refuse the settings that only ours have."""
    from oodnas.translation.loading import public_name
    from oodnas.translation.pretrained.folder import PretrainedFolder

    start, asked = PretrainedFolder(folder, public_name(name), adds_languages=True), flatten(settings.model_dump())
    start.check_memory(device, trains=True)
    typed = [key for key in map(override_key, settings.command) if is_under(key, ["model"]) and key != "model.dropout"]
    for key in (*typed, *(key for key in _ONLY_FOR_OUR_MODELS if asked[key] and key not in settings.automatic)):
        raise SettingsError(f"{key}: {start.name} is a pretrained model, to which that does not apply. Leave it out.")
    config, text = start.config(), start.open_text(settings.data.src, settings.data.tgt)[1]
    own = flatten(text.model_dump(include={"decode"})) | {"recipe.slots": 0.0, "train.label_smoothing": 0.0}
    own["train.lr"] = _PRETRAINED_LR[config.model_type]
    return settings.with_values({key: value for key, value in own.items() if key in settings.automatic})


def _fit_to_corpus(settings: Settings) -> Settings:
    """Resolve `auto` from the corpus size. Each rule sees the earlier values, whether a rule or the user set them."""
    from oodnas.corpora.formats.lines import read_lines
    from oodnas.corpora.formats.streams import InputFile
    from oodnas.data.prepare import measure_corpora

    def still_auto(values: Tree) -> Tree:
        return {key: value for key, value in values.items() if key in settings.automatic}

    pairs, size = measure_corpora(settings.data, min(settings.data.max_pairs or _ENOUGH_PAIRS, _ENOUGH_PAIRS))
    if settings.distillation.text and (text := Path(settings.distillation.text).expanduser()).is_file():
        size += 2 * sum(len(line.encode()) for line in read_lines(InputFile(text, encoding=settings.data.encoding)))
    if settings.init_from:
        by_size = _fine_tuning_values(size, settings)
    else:
        by_size = values_for(size / 1e6, settings.scale, settings.train.batch_tokens)
    values = still_auto(by_size)
    for rule in (*([_training_values] if by_size else []), _choosing_values, _supernet_values, _architecture_values):
        values |= still_auto(rule(settings.with_values(values)))
    is_long = values.get("select.steps", settings.select.steps) >= _STEPS_TO_CHOOSE_SIZES
    free = [key for key in VARIED_KEYS if _is_ours_to_choose(key, settings)]
    values |= still_auto({"space.settings": [key for key in free if is_long or key not in _OF_SIZE]})
    tree = settings.model_dump()
    if chosen := " ".join(f"{key}={value}" for key, value in values.items() if not why_unused(key, tree)):
        log.info("For %s pairs of %.3g MB, auto is: %s", f"{pairs:,}", size / 1e6, chosen)
    settled = settings.with_values(values).model_copy(update={"automatic": ()})
    if "train.steps" in values and (epochs := epochs_of(settled, size)) < 1 and not settings.init_from:
        log.warning("The network will see about %.0f%% of the corpus. Raise train.steps, or use a GPU.", 100 * epochs)
    return settled


def epochs_of(settings: Settings, size: int) -> float:
    """Return about how often training goes through a corpus of `size` bytes."""
    return settings.train.steps * settings.train.batch_tokens * _BYTES_PER_TARGET_TOKEN / max(size, 1)


def values_for(megabytes: float, scale: str, batch_tokens: int = 4096) -> Tree:
    """Return the model sizes and training steps for a corpus of this size, or nothing if the scale has no rules."""
    if scale not in _SIZES:
        return {}
    _, width, vocabulary, dropout = max(row for row in _SIZES[scale] if megabytes >= row[0])
    steps = _REFERENCE_STEPS[scale] * (megabytes / _REFERENCE_MEGABYTES) ** 0.5
    if scale == "small":
        steps = max(steps, _FEWEST_GPU_EPOCHS * 1e6 * megabytes / _BYTES_PER_TARGET_TOKEN / batch_tokens)
    return {
        "train.steps": int(min(max(round(steps, -2), _FEWEST_STEPS), _MOST_STEPS[scale])),
        "data.vocab_size": vocabulary,
        "model.width": width,
        "model.dropout": dropout,
        "train.weight_decay": 0.1,
    }


def _fine_tuning_values(size: int, settings: Settings) -> Tree:
    epochs = _PRETRAINED_EPOCHS if settings.tunes_pretrained else _FINE_TUNING_EPOCHS
    steps = epochs * size / _BYTES_PER_TARGET_TOKEN / settings.train.batch_tokens
    return {"train.steps": int(min(max(round(steps, -1), 50), _MOST_STEPS["quick"]))}


def _training_values(settings: Settings) -> Tree:
    width, steps, is_quick = settings.model.width, settings.train.steps, settings.scale == "quick"
    return {
        "train.validate_every": max(steps // _VALIDATIONS, 1),
        "train.lr_warmup": min(settings.train.lr_warmup, round(steps * _LR_WARMUP_SHARE)),
        "model.ffn": width * (2 if is_quick else 4),
        "train.lr": round((6e-3 if is_quick else 4e-3) * (128 / width) ** 0.5, 4),
    }


def _choosing_values(settings: Settings) -> Tree:
    steps, search = settings.effort * settings.train.steps, settings.search
    proposals, share = _AFTER_A_SEARCH if settings.searches else _WITHOUT_A_SEARCH
    return {
        "search.steps": max(round(steps * _SEARCH_SHARE), search.stages),
        "select.steps": max(round(steps * share), 1),
        "select.size": proposals,
    }


def _is_ours_to_choose(key: str, settings: Settings) -> bool:
    """Whether the user has left this setting alone. A preset of their own may have set any that is not `auto`."""
    if key == "data.vocab_size" and (settings.data.vocabulary or settings.data.moses):
        return False
    if key in AUTOMATIC_KEYS:
        return {key, *["model.ffn"] * (key == "model.width")} <= set(settings.automatic)
    typed = set(map(override_key, settings.command))
    return not (settings.own_presets or key in typed or (key == "model.layers" and "model" in typed))


def _supernet_values(settings: Settings) -> Tree:
    search = settings.search
    stages = search.stages if search.keep_weights else 1  # how many stages one supernet is trained for
    steps = search.steps * stages // search.stages
    return {
        "search.warmup_steps": min(int(steps * _WARMUP_SHARE), steps - stages),
        "search.lr": settings.train.lr,
        "search.lr_warmup": min(settings.train.lr_warmup, max(steps // 12, 1)),
        "select.lr_warmup": min(settings.train.lr_warmup, round(settings.select.steps * _LR_WARMUP_SHARE)),
    }


def _architecture_values(settings: Settings) -> Tree:
    search = settings.search
    steps = search.learning_steps * (search.stages if search.keep_weights else 1)
    return {
        "search.architecture_lr": round(min(_ARCHITECTURE_TRAVEL / steps, _MOST_ARCHITECTURE_LR), 6),
        "hypergradient.every": min(max(search.learning_steps // _FEWEST_HYPERGRADIENTS, 1), _RAREST_HYPERGRADIENT),
    }


def _fit_to_machine(settings: Settings, device: torch.device, stored: Tree | None) -> Settings:
    """Resolve `compute.precision` and `batching`. A resumed run keeps the values that it started with."""
    from oodnas.model.precision import fastest_precision

    precision: str = settings.compute.precision
    batching = settings.batching
    if precision == "auto":
        precision = stored["compute"]["precision"] if stored else fastest_precision(device, settings.model.width)
    if batching == "auto":
        plans_for_each_shape = device.type == "cuda" or precision == "bf16"
        batching = stored["batching"] if stored else "bucketed" if plans_for_each_shape else "ragged"
    compute = settings.compute.model_copy(update={"precision": precision})
    return settings.model_copy(update={"compute": compute, "batching": batching})

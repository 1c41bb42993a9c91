"""Upgrading the files that earlier releases stored to the current format. New migrations belong here."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from copy import deepcopy
from pathlib import Path
from typing import Any

from oodnas.config.settings.keys import MODEL_SIZES, is_under, override_key
from oodnas.storage.files import fingerprint, read_versioned_json

Content = dict[str, Any]

_UNRECORDED = "unrecorded"  # a fingerprint that matches any other
_RENAMED_KEYS = {"data.stand_in": "data.pseudo_ood", "method.architecture": "method.strategy"}
_RENAMED_VALUES = {"method.strategy": ("search", "differentiable"), "method.judge_on": ("stand_in", "pseudo_ood")}
_REMOVED_KEYS = (
    *("search.share_pass", "search.judge_by", "select.penalty", "select.cost"),
    *("hypergradient.variant", "compute.compile"),
)
_FORMAT_1_OPERATIONS = (
    "ffn self_attention identity conv_1 conv_3 sep_conv_3 sep_conv_5 sep_conv_7 sep_conv_9 sep_conv_11 "
    "dyn_conv_3 dyn_conv_7 dyn_conv_11 dyn_conv_15 glu cross_attention"
)
_NO_CLEANING = dict.fromkeys(("near_copies", "references", "mined"), False)  # the rules that came later
_ADAM = {"optimizer": "adam", "weight_decay": 0.0}
# What a run did if its config.yaml lacks these keys. A new setting needs an entry here.
_IMPLIED: dict[str, Content] = {
    "data": {
        "pseudo_ood": False,
        "vocabulary": None,
        "check_languages": False,
        "dictionary": None,
        "domain_text": None,
    },
    "space": {
        "name": "paper",
        "operations": _FORMAT_1_OPERATIONS.split(),
        "positions": ["sinusoidal"],
        "output_heads": ["softmax"],
        "offers": ["nowhere"],
        "per_layer": False,
        "include": [],
        "exclude": [],
        "even_start": False,
        "budget": None,
        "budget_on": "parameters",
        "settings": [],
    },
    "method": {"raises_loss": False, "draws": 1, "program": None},
    "hypergradient": {"every": 1},
    "compute": {"tf32": False},
    "search": {"clip_norm": None, "use_recipe": False, "paths": None, "keep_weights": False, **_ADAM},
    "train": {"keep_start": 0.0, "freeze_unseen": False, **_ADAM},
    "back_translation": {"text": None, "model": None, "weight": 1.0},
    "distillation": {"teacher": None, "text": None, "weight": 1.0},
    "perturbation": {"invented_words": 0.0},
    "imitation": {"unknown_words": 0.0, "lexicon_share": 1.0},
    "select": {
        "name": "top",
        "heads": 1,
        "rounds": None,
        "judge_on": "auto",
        "judge_by": "loss",
        "lr_warmup": None,
        "pairs": 1000,
    },
    "recipe": {"name": "plain", "copying_start": False, "invented_words": 0.0, "slots": 0.0, "pool_size": 2**17},
    "decode": {"repeat_penalty": 0.0, "real_text": False},
}


def upgrade_config(stored: Content, metrics: Iterable[Content] = ()) -> Content:
    """Upgrade a run's `config.yaml`. Its `format` stays as it was stored.

    Format 1 stored no search space: it held every registered operation. The run's `metrics` show which those were.
    """
    config: Content = {"batching": "ragged", "init_from": None, "effort": 1.0} | deepcopy(stored)
    _use_current_names(config)
    config |= {section: implied | config.get(section, {}) for section, implied in _IMPLIED.items()}
    config["data"]["clean"] = _NO_CLEANING | config["data"].get("clean", {})
    config["data"].setdefault("held_out_from", "all" if config["data"].get("train", ())[1:] else "first")
    if config.get("fingerprints", {}).pop("data.dictionary", None):  # it depended on how lists were read then
        config["fingerprints"]["data.dictionary.entries"] = _UNRECORDED
    if stored["format"] <= 2:
        _unify_search(config)
    if stored["format"] == 1:
        searched = next(iter(metrics), {}).get("operations", {}).get("decoder.0", ())
        config["space"]["include"] = [name for name in searched if name not in config["space"]["operations"]]
        if config["compute"].get("precision") == "auto":
            config["compute"]["precision"] = "fp32"
        described = config.get("fingerprints", {}).get("architecture", "")
        if sides := re.fullmatch(r"encoder \[(.*)\], decoder \[(.*)\]", described):
            architecture = {"format": 1, "encoder": sides[1].split(", "), "decoder": sides[2].split(", ")}
            config["fingerprints"]["architecture"] = fingerprint(architecture)
    return config


def upgrade_fingerprints(stored: dict[str, str], today: dict[str, str]) -> dict[str, str]:
    """Take today's fingerprint for what the run did not record. Runs up to format 3 may have none for their plugins."""
    plugins = {key: stored.get(key, value) for key, value in today.items() if is_under(key, ["plugins"])}
    others = {key: value for key, value in stored.items() if not is_under(key, ["plugins"])}
    return plugins | {key: today.get(key, value) if value == _UNRECORDED else value for key, value in others.items()}


def stored_command(config: Content, otherwise: Sequence[str]) -> Sequence[str]:
    """Format 1 stored no command. Its runs are found by their names, and resumed by any command that fits them."""
    command: Sequence[str] = config.get("command", otherwise)
    return command


def keys_naming_presets(config: Content, typed: Sequence[str], groups: Mapping[str, str | None]) -> list[str]:
    """Return the keys that show whether a run of format 1 has the presets that a command chooses."""
    if "command" in config:
        return []
    chosen = [key for key in typed if key in groups]
    if groups["experiment"] != "best":  # `best` had another method and search
        chosen += ["method", "search"]
    return [*(f"{group}.name" for group in chosen), *(MODEL_SIZES if "model" in chosen else ())]


def earlier_defaults(experiment: str | None) -> list[str]:
    """Return the overrides that give format 1's defaults, which its folders' names leave out."""
    return {None: ["experiment=paper"], "best": ["method=convolutional", "search=darts"]}.get(experiment, [])


def earlier_key(key: str) -> str:
    """Return a setting's name in format 1."""
    return next((old for old, new in _RENAMED_KEYS.items() if new == key), key)


def in_oldest_format(architecture: Content, uses_lexicon: bool) -> Content:
    """Return an architecture's JSON in the oldest format that can hold it. Stored fingerprints are of that form."""
    if uses_lexicon or "overrides" in architecture:
        return architecture
    sides = {side: architecture[side] for side in ("encoder", "decoder")}
    choices = {key: architecture[key] for key in ("positions", "output_head")}
    per_layer = any(isinstance(names[0], list) for names in sides.values())
    if per_layer or choices != {"positions": "sinusoidal", "output_head": "softmax"}:
        return {"format": 2} | sides | choices
    return {"format": 1} | sides


def upgrade_search(stored: Content, metrics: Callable[[], list[Content]], assess: Callable[..., object]) -> Content:
    """Upgrade `search.json`. What formats 1 and 2 did not record is worked out from the logged steps."""
    if "convergence" not in stored:
        last, end = stored["stages"][-1], stored["steps"] + 1
        stored = stored | {"convergence": assess(last["operations"], range(end - last["steps"], end), metrics())}
    if "indirect_share" not in stored:
        steps = [record for record in metrics() if record["phase"] == "search"]
        direct, indirect = (
            sum(step.get(f"architecture/{part}_gradient") or 0.0 for step in steps) for part in ("direct", "indirect")
        )
        stored = stored | {"indirect_share": indirect / (direct + indirect) if direct else None}
    return stored


def upgrade_model(stored: Content) -> Content:
    """Upgrade a model's `config.json`."""
    decode = stored.get("decode")
    return stored | {"decode": {"repeat_penalty": 0.0} | decode} if isinstance(decode, dict) else stored


def upgrade_lexicon_path(path: Path) -> Path:
    """Format 3 kept a word list's entries in `dictionary.tsv`. They read as a lexicon's fixed entries."""
    return earlier if not path.exists() and (earlier := path.with_name("dictionary.tsv")).exists() else path


def upgrade_results(stored: Content, config: Content) -> Content:
    """Upgrade `results.json`, given the run's upgraded config."""
    decode = (stored if "decode" in stored else config)["decode"]
    return stored | {"decode": _IMPLIED["decode"] | decode}


def with_shortlist_as_halving(results: Content) -> Content:
    """Up to format 3, trials that were scored by translating were stored as a shortlist."""
    return {"halving": _as_halving(results["shortlist"])} | results if results.get("shortlist") else results


def read_shortlist(run: Path) -> Content | None:
    path = run / "shortlist.json"
    return _as_halving(read_versioned_json(path, 1)) if path.is_file() else None


def _as_halving(shortlist: Content) -> Content:
    trials = [
        {
            "architecture": trial["architecture"],
            "control": place == 0,  # the plain Transformer
            "parameters": trial["costs"]["parameters"],
            "steps": trial["training"]["planned_steps"],
            "seconds": trial["training"]["seconds"],
            "nll": trial["training"]["valid_nll"],
            "chrf": trial["stand_in_chrf"],
        }
        for place, trial in enumerate(shortlist["trials"])
    ]
    return {"format": 1, "judged_on": "pseudo_ood", "judged_by": "chrf", "rounds": [trials]}


def upgrade_trial_folder(folder: Path) -> None:
    """Take over a shortlist's unfinished trial. Format 1 numbered the trials' folders, and named none."""
    shortlist = read_shortlist(folder.parents[1])
    if (numbered := folder.with_name(str(len(shortlist["rounds"][0]) + 1 if shortlist else 1))).is_dir():
        numbered.replace(folder)
    for path in folder.glob("checkpoints/shortlist-*"):
        path.replace(path.with_name(path.name.replace("shortlist", "halving")))


def _use_current_names(config: Content) -> None:
    """Drop the keys that no longer exist, and rename the others, in the settings and in the stored command."""
    for key in (*_REMOVED_KEYS, *_RENAMED_KEYS):
        section, name = key.split(".")
        if (value := config.get(section, {}).pop(name, None)) is not None and key in _RENAMED_KEYS:
            config[section][_RENAMED_KEYS[key].partition(".")[2]] = value
    for key, (old, new) in _RENAMED_VALUES.items():
        section, name = key.split(".")
        if config.get(section, {}).get(name) == old:
            config[section][name] = new
    if "command" in config:
        config["command"] = [_renamed(text) for text in config["command"] if override_key(text) not in _REMOVED_KEYS]


def _renamed(override: str) -> str:
    key, _, value = override.partition("=")
    key = _RENAMED_KEYS.get(key, key)
    old, new = _RENAMED_VALUES.get(key, (value, value))
    renamed = f"{key}={new if value == old else value}" if "=" in override else override
    return "select=shortlist" if renamed == "select.name=shortlist" else renamed


def _unify_search(config: Content) -> None:
    """Translate the search and selector settings of format 1 or 2 into the current keys.

    `implied` lists that format's defaults as overrides. The stored command means the same with or without them.
    """
    search, select, data = config["search"], config["select"], config["data"]
    if "command" in config and "experiment" not in map(override_key, config["command"]):
        config["implied"] = ["experiment=paper", "method=ood", "search=darts", "select=top"]
    if select["name"] == "shortlist":
        select |= {"name": "halving", "rounds": 1, "judge_by": "chrf"}
    elif select["name"] == "halving" and select["judge_on"] == "auto":
        is_spare = data["ood_valid"] is not None and data["ood_valid"] not in data["tests"].values()
        select["judge_on"] = "auto" if is_spare else "shifted"
    if search["paths"] and not any(text.startswith("hypergradient") for text in config.get("command", ())):
        config["hypergradient"]["name"] = "first_order"  # with `search.paths`, format 2 had no hypergradient

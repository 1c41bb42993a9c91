"""From what Hydra composed to a run's folder and its typed settings."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any, cast

from hydra import compose, initialize_config_module
from hydra.conf import HydraConf
from hydra.errors import MissingConfigException
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from oodnas.composition.naming import digest, folder_name
from oodnas.errors import SettingsError, suggest
from oodnas.runs.folder import FREE_KEYS, SOURCE_KEYS, RunFolder, flatten, is_under
from oodnas.settings import Settings

RUNS = Path("runs")

AFTER_THE_SEARCH = ("select", "recipe")  # runs that differ only in these can share one

_ALWAYS_QUICK = ("demo", "toy")


def as_tree(config: DictConfig, resolve: bool = True) -> dict[str, Any]:
    try:
        return cast(dict[str, Any], OmegaConf.to_container(config, resolve=resolve))
    except OmegaConfBaseException as error:
        raise SettingsError(f"{error.full_key}: {str(error).splitlines()[0]}") from None


def settings_from(config: DictConfig, out: Path) -> Settings:
    return Settings.parse(as_tree(config) | {"out": str(out)})


def compose_settings(overrides: Sequence[str]) -> Settings:
    """The settings of a command line, for use outside Hydra's own entry point."""
    with initialize_config_module("oodnas.conf", version_base="1.3"):
        request = Request.composed(overrides)
        return request.settings(request.folder())


def override_key(override: str) -> str:
    return override.partition("=")[0].lstrip("+~")


def _groups(hydra: Any) -> dict[str, str | None]:
    return {group: option for group, option in hydra.runtime.choices.items() if not group.startswith("hydra/")}


@cache
def _preset(choices: tuple[str, ...]) -> tuple[dict[str, str | None], dict[str, Any]]:
    """The groups and values that these choices give by themselves. Composing is slow, hence the cache."""
    config = compose("config", list(choices), return_hydra_config=True)
    return _groups(config.hydra), flatten(as_tree(_without_hydra(config), resolve=False))


def _without_hydra(config: DictConfig) -> DictConfig:
    return OmegaConf.masked_copy(config, [str(key) for key in config if key != "hydra"])


class Request:
    """One job as the user asked for it, before `scale=auto` is settled."""

    def __init__(self, config: DictConfig, hydra: HydraConf) -> None:
        self.config = config
        self.tree = as_tree(config)
        self.overrides: Sequence[str] = list(hydra.overrides.task)
        self.groups = _groups(hydra)

    @classmethod
    def composed(cls, overrides: Sequence[str]) -> "Request":
        config = compose("config", list(overrides), return_hydra_config=True)
        return cls(_without_hydra(config), config.hydra)

    def changes(self) -> dict[str, Any]:
        """The groups and values that differ from their defaults, or from what the experiment makes of those."""
        experiment = self.groups["experiment"]
        defaults = _preset((f"experiment={experiment}",) if experiment else ())[0] | {"experiment": None}
        groups = {group: option for group, option in self.groups.items() if option != defaults.get(group)}
        _, preset = _preset(tuple(f"{group}={option}" for group, option in groups.items() if group in defaults))
        given = flatten(as_tree(self.config, resolve=False))
        values = {
            key: float(value) if isinstance(preset.get(key), float) and isinstance(value, int) else value
            for key, value in (dict.fromkeys(preset) | given).items()
            if value != preset.get(key) and key not in FREE_KEYS
        }
        if self.groups["data"] in _ALWAYS_QUICK and groups.get("scale") == "quick":
            del groups["scale"]
        return groups | values

    def folder(self) -> Path:
        """`out`, or else runs/DATA/METHOD-SEARCH with whatever else was changed."""
        if self.tree.get("out") == "":
            raise SettingsError("out: it is empty. Name a folder, or leave it out.")
        if self.tree.get("out") is not None:
            return Path(str(self.tree["out"])).expanduser()
        changes = {key: value for key, value in self.changes().items() if key not in ("data", "method")}
        corpus = {key: changes.pop(key) for key in list(changes) if key.startswith("data.")}
        data = f"{self.groups['data']}-{digest(corpus)}" if corpus else str(self.groups["data"])
        stem = self.groups["method"]
        if self.tree["architecture"] is None and self.tree["method"]["architecture"] == "search":
            stem = f"{stem}-{changes.pop('search', self.groups['search'])}"
        return RUNS / data / folder_name(stem, changes)

    def settings(self, folder: Path, auto: str | None = None) -> Settings:
        """`auto` is what `scale=auto` is to mean, if that is already decided."""
        if self.groups["row"] and (taken := {"method", "search"} & set(map(override_key, self.overrides))):
            raise SettingsError(
                f"{min(taken)}: row={self.groups['row']} already sets it, and would then be mislabelled. Choose rows "
                "with row=, or leave the experiment out and sweep over method and search."
            )
        if self.groups["row"] and self.groups["experiment"] == "best":
            raise SettingsError("row: experiment=best is no table of the paper. Choose with method= and search=.")
        if self.groups["scale"] != "auto":
            return settings_from(self.config, folder)
        overrides = [override for override in self.overrides if override != "scale=auto"]
        return settings_from(compose("config", [*overrides, f"scale={auto or self._settle_scale(folder)}"]), folder)

    def search_elsewhere(self, settings: Settings, folder: Path | None) -> Settings | None:
        """The run that searches on `search_data` for this one. Without `folder` it gets its usual name."""
        if not (settings.search_data and settings.searches):
            return None
        replaced = ("out", "until", "search_data", *AFTER_THE_SEARCH, *SOURCE_KEYS, "data.src", "data.tgt")
        kept = [
            text
            for text in self.overrides
            if not is_under(override_key(text), replaced) and override_key(text) != "data"
        ]
        if self.groups["experiment"]:  # it may bring a shortlist, which belongs on this run's own data
            kept.append("select=top")
        try:
            request = Request.composed([*kept, f"data={settings.search_data}", "search_data=null", "until=search"])
        except MissingConfigException as error:
            hint = suggest(settings.search_data, error.options or [])
            raise SettingsError(f"search_data: there is no data preset '{settings.search_data}'. {hint}") from None
        return request.settings(folder or request.folder(), settings.scale)

    def _settle_scale(self, folder: Path) -> str:
        """A run keeps the scale that it began with, even on another device."""
        if stored := RunFolder(folder).read_config():
            return str(stored["scale"])
        if self.groups["data"] in _ALWAYS_QUICK:
            return "quick"
        from oodnas.devices import choose_device  # imports torch

        return "paper" if choose_device(str(self.tree.get("device"))).type == "cuda" else "quick"

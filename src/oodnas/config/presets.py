"""Composing presets and overrides with Hydra, and rewording its errors."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from difflib import get_close_matches
from functools import lru_cache
from os import PathLike
from pathlib import Path
from typing import Any, cast

import hydra
import yaml
from hydra.core.global_hydra import GlobalHydra
from hydra.core.singleton import Singleton
from hydra.core.utils import JobRuntime
from hydra.errors import HydraException, MissingConfigException, OverrideParseException
from hydra.types import RunMode
from hydra.version import VersionBase
from omegaconf import DictConfig, OmegaConf
from omegaconf.basecontainer import BaseContainer
from omegaconf.errors import OmegaConfBaseException

from oodnas.config.overrides import quoted
from oodnas.config.settings.keys import Tree, flatten, override_key
from oodnas.errors import SettingsError, suggest
from oodnas.storage.files import fingerprint

PACKAGE = "oodnas.conf"
HYDRA_ERRORS = (HydraException, OmegaConfBaseException, yaml.YAMLError)

# By group: the key that names a part that a plugin has registered.
_PLUGIN_KEYS = {"method": "method.strategy"} | {name: f"{name}.name" for name in ("kernel", "hypergradient", "select")}


@dataclass(frozen=True)
class Composed:
    """What Hydra makes of some overrides, as plain data."""

    presets: Presets
    overrides: tuple[str, ...]
    groups: dict[str, str | None]  # each group's option
    tree: Tree
    unresolved: Tree  # by dotted key, with interpolations left as they were written
    is_sweep: bool

    @classmethod
    def of(cls, config: DictConfig, context: Any) -> Composed:
        """`context` is the config's `hydra` node."""
        config = OmegaConf.masked_copy(config, [str(key) for key in config if key != "hydra"])
        groups = {group: option for group, option in context.runtime.choices.items() if not group.startswith("hydra/")}
        try:
            tree, unresolved = (cast(Any, OmegaConf.to_container(config, resolve=on)) for on in (True, False))
        except OmegaConfBaseException as error:
            raise SettingsError(f"{error.full_key}: {str(error).splitlines()[0]}") from None
        added = [source for source in context.runtime.config_sources if "command-line" in source.provider]
        presets = Presets(tuple(f"{source.schema}://{source.path}" for source in added))
        is_sweep = context.mode == RunMode.MULTIRUN
        return cls(presets, tuple(context.overrides.task), groups, tree, flatten(unresolved), is_sweep)

    @property
    def keys(self) -> list[str]:
        """The keys and groups that the overrides set."""
        return list(map(override_key, self.overrides))

    @property
    def own_presets(self) -> str | None:
        """A hash of the user's own preset files that the groups choose, and of those that they name."""
        folders = (Path(folder.removeprefix("file://")) for folder in self.presets.folders)
        files = [path for folder in folders for path in folder.glob("*/*.yaml")]
        texts = {path: path.read_text(encoding="utf-8", errors="replace") for path in sorted(files)}
        chosen = [text for path, text in texts.items() if self.groups.get(path.parent.name) == path.stem]
        named = [text for path, text in texts.items() if path.stem in re.findall(r"[\w-]+", " ".join(chosen))]
        return fingerprint([*chosen, *named]) if chosen else None


@dataclass(frozen=True)
class Presets:
    """The shipped presets, and those in the user's own config folders."""

    folders: tuple[str, ...] = ()  # as Hydra's search path has them

    @classmethod
    def with_folder(cls, folder: str | PathLike[str] | None) -> Presets:
        if folder is not None and not Path(folder).expanduser().is_dir():
            raise SettingsError(f"The config folder {folder} does not exist. Check its path.")
        return cls(() if folder is None else (f"file://{Path(folder).expanduser().resolve()}",))

    def compose(self, overrides: Sequence[str]) -> Composed:
        """Composing is slow, so it is done once for what cannot change: the shipped presets, without interpolations."""
        may_change = self.folders or any("${" in override for override in overrides)
        return self._compose(overrides) if may_change else _compose_once(self, tuple(overrides))

    def _compose(self, overrides: Sequence[str]) -> Composed:
        search_path = ",".join(map(quoted, self.folders))
        arguments = [*overrides, f"hydra.searchpath=[{search_path}]"] if self.folders else list(overrides)
        try:
            with _own_hydra():
                hydra.initialize_config_module(PACKAGE, version_base="1.3")
                config = hydra.compose("config", arguments, return_hydra_config=True)
                return Composed.of(config, config.hydra)
        except HYDRA_ERRORS as error:
            raise plain_error(error) from error


@lru_cache(maxsize=256)
def _compose_once(presets: Presets, overrides: tuple[str, ...]) -> Composed:
    return presets._compose(overrides)


@contextmanager
def _own_hydra() -> Iterator[None]:
    """Set aside a calling program's Hydra, which composing would use and change. Hydra has no public way to do that."""
    instances, resolvers = Singleton._instances, dict(BaseContainer._resolvers)
    theirs = {kind: instances.pop(kind, None) for kind in (GlobalHydra, JobRuntime, VersionBase)}
    try:
        yield
    finally:
        for kind, instance in theirs.items():
            instances.pop(kind, None)
            if instance is not None:
                instances[kind] = instance
        BaseContainer._resolvers.clear()
        BaseContainer._resolvers.update(resolvers)


def plain_error(error: BaseException) -> SettingsError:
    """Return our own error for one of `HYDRA_ERRORS`."""
    text = str(error) or str(error.__cause__)
    if isinstance(error, MissingConfigException) and error.missing_cfg_file:
        group, _, option = error.missing_cfg_file.rpartition("/")
        hints = [suggest(option, error.options or [])]
        hints += [f"For a plugin's, write {_PLUGIN_KEYS[group]}={option}."] if group in _PLUGIN_KEYS else []
        return SettingsError(f"{group}: there is no preset '{group}/{option}'. {' '.join(hints)}")
    if isinstance(error, OverrideParseException):
        return SettingsError(
            f"{error.override} is not an override. Write KEY=VALUE, with a key of ASCII letters, and close any quote."
        )
    if re.search(r"(?:merging override |Could not override ')data\.train", text):
        return SettingsError("data.train: the data preset has a corpus of its own. For your own text, add data=files.")
    if unknown := re.search(r"Could not (?:override|delete from config\.) '([^']+)'", text):
        return SettingsError(_unknown_key(unknown[1]))
    if ambiguous := re.search(r"Ambiguous value for argument '(.*)'", text):
        return SettingsError(
            f"{ambiguous[1]}: several values make a sweep, which needs -m, and only `run` takes that. A list is [A,B]."
        )
    return SettingsError(text.partition("\n\nConfig search path")[0])


def _unknown_key(key: str) -> str:
    if key.startswith("data.tests.") and key.count(".") == 2:
        return f"{key}: there is no such test. To add it, write +{key}=..."
    defaults = Presets().compose([])
    known = [*defaults.groups, *defaults.unresolved]
    known = [name for name in known if name != key and not name.startswith("data.tests.")]
    ending = [name for name in known if name.endswith(f".{key.rpartition('.')[2]}")]
    close = get_close_matches(key, known, 1, 0.8) or ending[:3] or get_close_matches(key, known, 1, 0.6)
    hint = f"Did you mean {' or '.join(map(repr, close))}?" if close else "oodnas run --help lists them."
    return f"{key}: there is no such setting. {hint}"

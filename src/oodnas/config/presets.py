"""Composing presets with a Hydra of our own, which leaves a calling program's Hydra as it was."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from os import PathLike
from pathlib import Path
from typing import Any, cast

import hydra
from hydra.core.global_hydra import GlobalHydra
from hydra.core.override_parser.types import Quote, QuotedString
from hydra.core.singleton import Singleton
from hydra.core.utils import JobRuntime
from hydra.types import RunMode
from hydra.version import VersionBase
from omegaconf import DictConfig, OmegaConf
from omegaconf.basecontainer import BaseContainer
from omegaconf.errors import OmegaConfBaseException

from oodnas.config.overrides import HYDRA_ERRORS, plain_error
from oodnas.config.settings.keys import flatten
from oodnas.errors import SettingsError
from oodnas.storage.files import fingerprint

PACKAGE = "oodnas.conf"


@dataclass(frozen=True)
class Composed:
    """What Hydra makes of some overrides, as plain data."""

    overrides: tuple[str, ...]
    groups: dict[str, str | None]  # each group's option
    tree: dict[str, Any]
    unresolved: dict[str, Any]  # by dotted key, with interpolations left as they were written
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
        return cls(tuple(context.overrides.task), groups, tree, flatten(unresolved), context.mode == RunMode.MULTIRUN)


@dataclass(frozen=True)
class Presets:
    """The shipped presets, and those in the user's own config folders."""

    folders: tuple[str, ...] = ()  # as Hydra's search path has them

    @classmethod
    def of_job(cls, context: Any) -> Presets:
        """Return those that Hydra's own entry point has used. `context` is the `hydra` node."""
        added = [source for source in context.runtime.config_sources if "command-line" in source.provider]
        return cls(tuple(f"{source.schema}://{source.path}" for source in added))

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
        search_path = ",".join(QuotedString(folder, Quote.single).with_quotes() for folder in self.folders)
        arguments = [*overrides, f"hydra.searchpath=[{search_path}]"] if self.folders else list(overrides)
        with _own_hydra():
            hydra.initialize_config_module(PACKAGE, version_base="1.3")
            try:
                config = hydra.compose("config", arguments, return_hydra_config=True)
            except HYDRA_ERRORS as error:
                failure = error
            else:
                return Composed.of(config, config.hydra)
        raise self.plain_error(failure) from failure

    def plain_error(self, error: BaseException) -> SettingsError:
        def known_keys() -> Iterator[str]:
            defaults = Presets().compose([])
            yield from (*defaults.groups, *defaults.unresolved)

        return plain_error(error, known_keys())

    def fingerprint(self, groups: dict[str, str | None]) -> str | None:
        """Return a hash of the user's own preset files that `groups` choose, and of those that they name."""
        files = [path for folder in self.folders for path in Path(folder.removeprefix("file://")).glob("*/*.yaml")]
        texts = {path: path.read_text(encoding="utf-8", errors="replace") for path in sorted(files)}
        chosen = [text for path, text in texts.items() if groups.get(path.parent.name) == path.stem]
        named = [text for path, text in texts.items() if path.stem in re.findall(r"[\w-]+", " ".join(chosen))]
        return fingerprint([*chosen, *named]) if chosen else None


@lru_cache(maxsize=256)
def _compose_once(presets: Presets, overrides: tuple[str, ...]) -> Composed:
    return presets._compose(overrides)


@contextmanager
def _own_hydra() -> Iterator[None]:
    """Set aside the process-wide state that composing would use or change. Hydra has no public way to do that."""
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

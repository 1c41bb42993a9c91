"""One job as the user asked for it, and the typed settings that it comes to."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from oodnas.composition.presets import Composed, Presets
from oodnas.composition.run_names import ALWAYS_QUICK, find_folder, neighbours
from oodnas.composition.stored_values import values_to_keep
from oodnas.errors import SettingsError
from oodnas.progress import log
from oodnas.runs.folder import RunFolder
from oodnas.settings import Settings
from oodnas.settings.aliases import with_current_names
from oodnas.settings.keys import SOURCE_KEYS, flatten, is_under, override_key, with_values


def compose_settings(overrides: Sequence[str]) -> Settings:
    """Return the settings that `oodnas run` would make of these overrides."""
    request = Request.composed(overrides)
    return request.settings(request.folder())


def keys_after_the_search(uses_recipe: bool) -> tuple[str, ...]:
    """Return the sections in which runs may differ and still share one search."""
    return ("select",) if uses_recipe else ("select", "recipe")


@dataclass(frozen=True)
class Request:
    command: Composed  # before `scale=auto` is settled
    presets: Presets

    @classmethod
    def composed(cls, overrides: Sequence[str], presets: Presets | None = None) -> Request:
        presets = presets or Presets()
        return cls(presets.compose(overrides), presets)

    @property
    def names_its_folder(self) -> bool:
        return self.command.tree.get("out") is not None

    def folder(self) -> Path:
        if self.command.tree.get("out") == "":
            raise SettingsError("out: it is empty. Name a folder, or leave it out.")
        if self.names_its_folder:
            return Path(str(self.command.tree["out"])).expanduser()
        return find_folder(self.command, self.presets)

    def neighbours(self) -> list[Path]:
        """Return the runs that this one may start from a copy of. One that names its folder has none."""
        return [] if self.names_its_folder else neighbours(self.command)

    def settings(self, folder: Path, auto: str | None = None) -> Settings:
        """Return the settings of the run in `folder`. `auto` is what `scale=auto` is to mean, if that is decided."""
        self._check_row()
        command, stored = self.command, RunFolder(folder).read_binding_config()
        if command.groups["scale"] == "auto":
            overrides = [override for override in command.overrides if override != "scale=auto"]
            command = self.presets.compose([*overrides, f"scale={auto or self._settle_scale(folder)}"])
        tree = with_current_names(command.tree)
        if stored:
            today, kept = flatten(tree), values_to_keep(stored, command, self.presets)
            if changed := [f"{key}={value}" for key, value in kept.items() if today.get(key, value) != value]:
                log.info(
                    "This run keeps the values that it stored, which are not today's defaults: %s", " ".join(changed)
                )
            tree = with_values(tree, kept)
        return Settings.parse(tree | {"out": str(folder), "command": self.command.overrides})

    def runs(self) -> tuple[Settings, Settings | None]:
        """Return the settings of a run outside a sweep, and those of its search on `search_data` if it has one."""
        folder = self.folder()
        settings = self.settings(folder)
        return settings, self.search_elsewhere(settings, folder / "search" if self.names_its_folder else None)

    def search_elsewhere(self, settings: Settings, folder: Path | None) -> Settings | None:
        """Return the run that searches on `search_data` for this one. Without `folder` it gets its usual name."""
        if not (settings.search_data and settings.searches):
            return None
        later = keys_after_the_search(settings.search.use_recipe)
        replaced = ("out", "until", "search_data", *later, *SOURCE_KEYS, "data.src", "data.tgt")
        kept = [
            text
            for text in self.command.overrides
            if not is_under(override_key(text), replaced) and override_key(text) != "data"
        ]
        if self.command.groups["experiment"]:  # it may bring a shortlist, which belongs on this run's own data
            kept.append("select=top")
        try:
            overrides = [*kept, f"data={settings.search_data}", "search_data=null", "until=search"]
            request = Request.composed(overrides, self.presets)
        except SettingsError as error:
            raise SettingsError(f"search_data: {str(error).removeprefix('data: ')}") from None
        return request.settings(folder or request.folder(), settings.scale)

    def _check_row(self) -> None:
        groups = self.command.groups
        if groups["row"] and (taken := {"method", "search"} & set(map(override_key, self.command.overrides))):
            raise SettingsError(
                f"{min(taken)}: row={groups['row']} already sets it, and would then be mislabelled. Choose rows "
                "with row=, or leave the experiment out and sweep over method and search."
            )
        if groups["row"] and groups["experiment"] == "best":
            raise SettingsError("row: experiment=best is no table of the paper. Choose with method= and search=.")

    def _settle_scale(self, folder: Path) -> str:
        """A run keeps the scale that it began with, even on another device."""
        if stored := RunFolder(folder).read_config():
            return str(stored["scale"])
        if self.command.groups["data"] in ALWAYS_QUICK:
            return "quick"
        from oodnas.devices import choose_device  # imports torch

        return "paper" if choose_device(str(self.command.tree.get("device"))).type == "cuda" else "quick"

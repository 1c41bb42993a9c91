"""One job as the user asked for it, and the typed settings that it comes to."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from oodnas.config.auto import choose_scale, with_provisional_values
from oodnas.config.naming import find_folder
from oodnas.config.overrides import with_paths_quoted
from oodnas.config.presets import Composed, Presets
from oodnas.config.resuming import inherited_tree, stored_tree
from oodnas.config.settings import Settings
from oodnas.config.settings.keys import FREE_KEYS, REVISABLE_KEYS, SOURCE_KEYS, is_under, override_key
from oodnas.config.settings.unused import needless_overrides, refuse_needless, route_of
from oodnas.errors import SettingsError
from oodnas.progress import log
from oodnas.storage.migrations import stored_command
from oodnas.storage.run_folder import RunFolder


def compose_settings(overrides: Sequence[str]) -> Settings:
    """Return the settings that `oodnas run` would make of these overrides."""
    request = Request.composed(overrides)
    return request.settings(request.folder())


def keys_after_the_search(uses_recipe: bool) -> tuple[str, ...]:
    """Return the sections in which runs may differ and still share one `search_data` search."""
    return ("select", "back_translation", "distillation", *["recipe"] * (not uses_recipe))


@dataclass(frozen=True)
class Request:
    command: Composed  # before `scale=auto` is settled

    @classmethod
    def composed(cls, overrides: Sequence[str], presets: Presets | None = None) -> Request:
        return cls((presets or Presets()).compose(with_paths_quoted(overrides)))

    @property
    def names_its_folder(self) -> bool:
        return self.command.tree.get("out") is not None

    @property
    def _resumes_by_folder(self) -> bool:
        """Whether the command sets only what a stored run may change, as `out=runs/a train.steps=900` does."""
        return self.names_its_folder and all(is_under(key, (*FREE_KEYS, *REVISABLE_KEYS)) for key in self.command.keys)

    def folder(self) -> Path:
        if self.command.tree.get("out") == "":
            raise SettingsError("out: it is empty. Name a folder, or leave it out.")
        if self.names_its_folder:
            return Path(str(self.command.tree["out"])).expanduser()
        return find_folder(self.command, self._implied_groups())

    def settings(self, folder: Path, scale: str | None = None) -> Settings:
        """Return the settings of the run in `folder`. A search run is given the `scale` of the run it serves."""
        settings, kept = self._settings_in(folder, scale)
        if scale is None:  # a search run's overrides have been checked with that other run
            stored = RunFolder(folder).read_binding_config()
            refuse_needless(settings, stored_command(stored, settings.command) if stored else ())
        if kept:
            log.info("This run keeps the values that it stored, which are not today's defaults: %s", " ".join(kept))
            log.info("For today's, start a new run with out=FOLDER.")
        return settings

    def without_needless(self, folder: Path) -> tuple[Request, dict[str, str]]:
        """Return the request less the overrides that have no effect on it, and those with their reasons."""
        needless = needless_overrides(self._settings_in(folder, None)[0])
        if not needless:
            return self, {}
        last = list(needless)[-1]  # drop one override, then check again
        kept = self.command.presets.compose([override for override in self.command.overrides if override != last])
        request, others = Request(kept).without_needless(folder)
        return request, others | {last: needless[last]}

    def search_run(self, settings: Settings, folder: Path | None = None) -> Settings | None:
        """Return the settings of the run that searches on `search_data` for this one, if there is such a run.

        Without `folder`, it goes inside this run's `out`, or else gets a name of its own.
        """
        if not (settings.search_data and settings.searches):
            return None
        later = keys_after_the_search(settings.search.use_recipe)
        replaced = ("out", "until", "search_data", *later, *SOURCE_KEYS, "data.src", "data.tgt")
        replaced += ("data.dictionary", "data.domain_text", "space.settings")
        kept = [
            text for text in settings.command if not is_under(key := override_key(text), replaced) and key != "data"
        ]
        own = ["select=top", f"data={settings.search_data}", "search_data=null", "until=search"]  # halving comes later
        try:
            request = Request.composed([*kept, *own], self.command.presets)
        except SettingsError as error:
            raise SettingsError(f"search_data: {str(error).removeprefix('data: ')}") from None
        inside = Path(settings.out) / "search"
        is_inside = inside.exists() if self._resumes_by_folder else self.names_its_folder
        folder = folder or (inside if is_inside else request.folder())
        return request.settings(folder, settings.scale).model_copy(update={"device": settings.device})

    def _settings_in(self, folder: Path, scale: str | None) -> tuple[Settings, list[str]]:
        """Also return the stored values that differ from today's defaults."""
        self._check_row()
        run, command = RunFolder(folder), self.command
        begun = run.read_config() or {}  # a run that was killed before its first checkpoint has only this
        kept: list[str] = []
        if "fingerprints" in begun and self._resumes_by_folder:
            scale, tree = begun["scale"], stored_tree(begun, command)
        else:
            if command.groups["scale"] != "auto":
                scale = command.groups["scale"]
            # A run that has begun keeps its scale, even on another device.
            scale = scale or begun.get("scale") or choose_scale(self._at_scale("quick"))
            tree = self._at_scale(scale).tree | {"command": command.overrides, "own_presets": command.own_presets}
            if stored := run.read_binding_config():
                tree, kept = inherited_tree(stored, command, tree)
        return Settings.parse(with_provisional_values(tree, command.presets, scale) | {"out": str(folder)}), kept

    def _at_scale(self, scale: str | None) -> Composed:
        """Compose the command with its scale settled, and with the groups that its values imply."""
        command = self.command
        overrides = [override for override in command.overrides if override != "scale=auto"]
        if command.groups["scale"] == "auto":
            overrides.append(f"scale={scale}")
        typed = {"select" if is_under(key, ["select"]) else key for key in command.keys}  # these ask for halving
        overrides += [text for text in self._implied_groups() if override_key(text) not in typed]
        return command if tuple(overrides) == command.overrides else command.presets.compose(overrides)

    def _implied_groups(self) -> list[str]:
        """Return the choices that the command's values bring with them, unless it chooses otherwise."""
        groups, tree = self.command.groups, self.command.tree
        conditions = {
            "recipe=fine_tune": tree["init_from"],
            "experiment=paper": groups["experiment"] is None and (groups["scale"] == "paper" or groups["row"]),
            "select=top": route_of(tree).fixed,
        }
        return [override for override, holds in conditions.items() if holds]

    def _check_row(self) -> None:
        """Refuse settings that would make a run other than the row of the paper that it is labelled as."""
        groups = self.command.groups
        if groups["row"] and (taken := {"method", "search"} & set(self.command.keys)):
            raise SettingsError(
                f"{min(taken)}: row={groups['row']} already sets it, and would then be mislabelled. Choose rows "
                "with row=, or leave the experiment out and sweep over method and search."
            )
        if groups["row"] and groups["experiment"] in ("best", "baseline"):
            raise SettingsError(
                f"row: experiment={groups['experiment']} is no table of the paper. Choose with method= and search=."
            )

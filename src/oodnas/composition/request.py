"""One job as the user asked for it, and the typed settings that it comes to."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from oodnas.composition.automatic import with_provisional_values
from oodnas.composition.needless import needless_overrides, refuse_needless
from oodnas.composition.overrides import with_paths_quoted
from oodnas.composition.presets import Composed, Presets
from oodnas.composition.run_names import find_folder, is_made_by, neighbours
from oodnas.composition.scale import choose_scale
from oodnas.composition.stored_values import values_to_keep
from oodnas.errors import OodnasError, SettingsError
from oodnas.progress import log
from oodnas.runs.folder import RunFolder
from oodnas.settings import Settings
from oodnas.settings.aliases import with_current_names
from oodnas.settings.keys import REVISABLE_KEYS, SOURCE_KEYS, flatten, is_under, override_key, with_values
from oodnas.settings.unused import HAND_MADE

_CHOOSING_STEPS = ("search.steps", "select.steps")


def compose_settings(overrides: Sequence[str]) -> Settings:
    """Return the settings that `oodnas run` would make of these overrides."""
    request = Request.composed(overrides)
    return request.settings(request.folder())


def keys_after_the_search(uses_recipe: bool) -> tuple[str, ...]:
    """Return the sections in which runs may differ and still share one search."""
    return ("select", "back_translation") if uses_recipe else ("select", "back_translation", "recipe")


@dataclass(frozen=True)
class Request:
    command: Composed  # before `scale=auto` is settled
    presets: Presets

    @classmethod
    def composed(cls, overrides: Sequence[str], presets: Presets | None = None) -> Request:
        presets = presets or Presets()
        return cls(presets.compose(with_paths_quoted(overrides)), presets)

    @property
    def names_its_folder(self) -> bool:
        return self.command.tree.get("out") is not None

    def folder(self) -> Path:
        if self.command.tree.get("out") == "":
            raise SettingsError("out: it is empty. Name a folder, or leave it out.")
        if self.names_its_folder:
            return Path(str(self.command.tree["out"])).expanduser()
        return find_folder(self.command, self.presets, self._implied_groups())

    def search_folder(self, settings: Settings) -> Path | None:
        """Return where a search on `search_data` goes, unless that is to have its usual name."""
        return Path(settings.out) / "search" if self.names_its_folder else None

    def neighbours(self) -> list[Path]:
        """Return the runs that this one may start from a copy of. One that names its folder has none."""
        return [] if self.names_its_folder else neighbours(self.command)

    def settings(self, folder: Path, auto: str | None = None) -> Settings:
        """Return the settings of the run in `folder`. `auto` is what `scale=auto` is to mean, if that is decided."""
        settings, kept = self._settings_in(folder, auto)
        if auto is None:  # otherwise this is a part of a request that has been checked
            refuse_needless(settings, RunFolder(folder).read_binding_config())
        if kept:
            log.info("This run keeps the values that it stored, which are not today's defaults: %s", " ".join(kept))
            log.info("For today's, start a new run with out=FOLDER.")
        return settings

    def without_needless(self, folder: Path) -> tuple[Request, dict[str, str]]:
        """Return the request less the overrides that have no effect on it, and those with their reasons."""
        needless = needless_overrides(self._settings_in(folder, None)[0])
        if not needless:
            return self, {}
        last = list(needless)[-1]  # two may each be needless only because of the other
        kept = self.presets.compose([override for override in self.command.overrides if override != last])
        request, others = replace(self, command=kept).without_needless(folder)
        return request, others | {last: needless[last]}

    def relatives(self, settings: Settings, neighbours: Sequence[Path]) -> Iterator[Settings]:
        """Yield what this command would mean in each neighbour that it may be a revision of, the latest first."""
        corpora = settings.data.model_dump(mode="json", include={"train"})["train"]
        for path in sorted(neighbours, key=lambda path: -RunFolder(path).config.stat().st_mtime):
            with suppress(OodnasError):
                stored = RunFolder(path).read_binding_config()
                if not stored or [one["path"] for one in stored["data"]["train"]] != [one["path"] for one in corpora]:
                    continue
                if "command" not in stored or is_made_by(stored, self.command, self.presets, REVISABLE_KEYS):
                    yield self._settings_in(path, None)[0]

    def search_request(self, settings: Settings) -> Request | None:
        """Return the request of the run that searches on `search_data` for this one."""
        if not (settings.search_data and settings.searches):
            return None
        later = keys_after_the_search(settings.search.use_recipe)
        replaced = ("out", "until", "search_data", *later, *SOURCE_KEYS, "data.src", "data.tgt")
        kept = [
            text
            for text in self.command.overrides
            if not is_under(override_key(text), replaced) and override_key(text) != "data"
        ]
        kept.append("select=top")  # halving belongs on this run's own data
        try:
            overrides = [*kept, f"data={settings.search_data}", "search_data=null", "until=search"]
            return Request.composed(overrides, self.presets)
        except SettingsError as error:
            raise SettingsError(f"search_data: {str(error).removeprefix('data: ')}") from None

    def _settings_in(self, folder: Path, auto: str | None) -> tuple[Settings, list[str]]:
        """Also return the stored values that have replaced other defaults."""
        self._check_row()
        stored, scale, changed = RunFolder(folder).read_binding_config(), self.command.groups["scale"], []
        if scale == "auto":
            begun = (RunFolder(folder).read_config() or {}).get("scale")  # a run keeps it, even on another device
            quick = self._at_scale("quick")
            scale = auto or begun or choose_scale(quick, with_provisional_values(quick.tree, self.presets, "quick"))
        command = self._at_scale(scale)
        tree = with_current_names(command.tree)
        if stored:
            today, kept = flatten(tree), values_to_keep(stored, command, self.presets)
            changed = [f"{key}={value}" for key, value in kept.items() if today.get(key, value) not in (value, "auto")]
            changed = [] if tree["init_from"] else changed  # its sizes never were the defaults
            tree = with_values(tree, kept)
            if tree["train"]["steps"] != stored["train"]["steps"]:  # these were fitted to the earlier number
                changed += [f"{key}={kept[key]}" for key in _CHOOSING_STEPS if key in kept and today[key] == "auto"]
        origin = {"command": self.command.overrides, "own_presets": self.presets.fingerprint(self.command.groups)}
        tree = with_provisional_values(tree, self.presets, scale)
        return Settings.parse(tree | origin | {"out": str(folder)}), changed

    def _at_scale(self, scale: str | None) -> Composed:
        """Compose the command with its scale settled, and with the groups that its values imply."""
        command = self.command
        overrides = [override for override in command.overrides if override != "scale=auto"]
        if command.groups["scale"] == "auto":
            overrides.append(f"scale={scale}")
        typed = list(map(override_key, overrides))
        implied = [text for text in self._implied_groups() if override_key(text) not in typed]
        if any(is_under(key, ["select"]) for key in typed) and "select=top" in implied:  # those ask for halving
            implied.remove("select=top")
        if (*overrides, *implied) == command.overrides:
            return command
        return replace(self.presets.compose([*overrides, *implied]), overrides=tuple(overrides))

    def _implied_groups(self) -> list[str]:
        """Return the choices that the command's values bring with them, unless it chooses otherwise."""
        groups, tree = self.command.groups, with_current_names(self.command.tree)
        conditions = {
            "recipe=fine_tune": tree["init_from"],
            "experiment=paper": groups["experiment"] is None and (groups["scale"] == "paper" or groups["row"]),
            "select=top": tree["architecture"] or tree["init_from"] or tree["method"]["strategy"] in HAND_MADE,
        }
        return [override for override, holds in conditions.items() if holds]

    def _check_row(self) -> None:
        """Refuse settings that would make a run other than the row of the paper that it is labelled as."""
        groups = self.command.groups
        if groups["row"] and (taken := {"method", "search"} & set(map(override_key, self.command.overrides))):
            raise SettingsError(
                f"{min(taken)}: row={groups['row']} already sets it, and would then be mislabelled. Choose rows "
                "with row=, or leave the experiment out and sweep over method and search."
            )
        if groups["row"] and groups["experiment"] in ("best", "baseline"):
            raise SettingsError(
                f"row: experiment={groups['experiment']} is no table of the paper. Choose with method= and search=."
            )

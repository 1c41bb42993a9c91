"""A search space: the candidates of every decision."""

from __future__ import annotations

import random
from collections.abc import Iterator
from dataclasses import dataclass, replace

from oodnas.errors import SettingsError, suggest
from oodnas.model.architecture import DEFAULTS, OUTPUT_HEAD, POSITIONS, SIDES, Architecture, Candidates, node_names
from oodnas.model.budget import Budget
from oodnas.model.operations import DECODER_ONLY, OPERATIONS
from oodnas.model.output_heads import OUTPUT_HEADS
from oodnas.model.positions import POSITION_SCHEMES
from oodnas.registry import Registry
from oodnas.settings import Settings, SpaceSettings

MOST_REJECTED = 10_000  # architectures in a row that are over the budget
_TABLES: dict[str, Registry] = {  # type: ignore[type-arg]  # by the setting that lists a space's share of each
    "operations": OPERATIONS,
    "positions": POSITION_SCHEMES,
    "output_heads": OUTPUT_HEADS,
}


@dataclass(frozen=True)
class SearchSpace:
    """It holds only what its settings list, so registering a part changes no space."""

    name: str
    candidates: Candidates
    per_layer: bool = False
    budget: Budget | None = None

    @classmethod
    def of_run(cls, settings: Settings) -> SearchSpace:
        """Return the run's space, with its budget."""
        space = cls.from_settings(settings.space, settings.model.layers)
        if settings.space.budget is None:
            return space
        budget = Budget(settings, settings.space.budget)
        budget.check(space.candidates)
        return replace(space, budget=budget)

    @classmethod
    def from_settings(cls, settings: SpaceSettings, depth: int) -> SearchSpace:
        """`depth` is the number of layers on each side of the final model."""
        lists = _narrowed(settings)
        candidates: Candidates = {}
        for side in SIDES:
            names = tuple(name for name in lists["operations"] if side == "decoder" or name not in DECODER_ONLY)
            for layer in range(depth) if settings.per_layer else [None]:
                candidates |= dict.fromkeys(node_names(side, layer), names)
        for decision, names in ((POSITIONS, lists["positions"]), (OUTPUT_HEAD, lists["output_heads"])):
            if names != (DEFAULTS[decision],):
                candidates[decision] = names
        if empty := [decision for decision, names in candidates.items() if not names]:
            raise SettingsError(f"space: there is no candidate for {empty[0]}. Exclude less, or include more.")
        return cls(settings.name, candidates, settings.per_layer)

    def draws(self, seed: int) -> Iterator[Architecture]:
        """Yield uniform draws from the architectures within the budget, without end. They may repeat."""
        rng, rejected = random.Random(seed), 0
        while rejected < MOST_REJECTED:
            draw = Architecture.from_choices({key: rng.choice(names) for key, names in self.candidates.items()})
            rejected = 0 if not self.budget or self.budget.allows(draw) else rejected + 1
            if not rejected:
                yield draw
        raise SettingsError("space.budget: hardly any random draw is within it. Raise it, or exclude large operations.")


def _narrowed(settings: SpaceSettings) -> dict[str, tuple[str, ...]]:
    """Return the space's three lists, after `include` and `exclude`."""
    registered = Registry("operation, position scheme or output head", {n: n for t in _TABLES.values() for n in t})
    for name in settings.include:
        registered.find(name, "space.include")
    lists = {
        key: dict.fromkeys([*getattr(settings, key), *(name for name in settings.include if name in table)])
        for key, table in _TABLES.items()
    }
    members = [name for names in lists.values() for name in names]
    for name in settings.exclude:
        if name not in members:
            raise SettingsError(f"space.exclude: space={settings.name} has no '{name}'. {suggest(name, members)}")
    kept = {key: tuple(name for name in names if name not in settings.exclude) for key, names in lists.items()}
    for key, names in kept.items():
        for name in names:
            _TABLES[key].find(name, f"space.{key}")
    return kept

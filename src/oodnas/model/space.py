"""A search space: the candidates of every decision, and a budget for an architecture's size."""

from __future__ import annotations

import random
from collections.abc import Iterator
from dataclasses import dataclass, replace

import torch
from torch import nn

from oodnas.config.settings import ModelSettings, SpaceSettings
from oodnas.errors import SettingsError, suggest
from oodnas.model.architecture import (
    DEFAULTS,
    OFFERS,
    OUTPUT_HEAD,
    POSITIONS,
    SHIPPED,
    SIDES,
    Architecture,
    Candidates,
    is_node,
    node_names,
)
from oodnas.model.node import Node
from oodnas.model.offer_inputs import OFFER_INPUTS
from oodnas.model.operations import DECODER_ONLY, OPERATIONS
from oodnas.model.operations.base import Shape
from oodnas.model.output_heads import OUTPUT_HEADS
from oodnas.model.positions import POSITION_SCHEMES
from oodnas.model.seq2seq import Seq2Seq
from oodnas.plugins import Registry

MOST_REJECTED = 10_000  # architectures in a row that are over the budget
_TABLES: dict[str, Registry] = {  # type: ignore[type-arg]  # by the key under `space` that lists them
    "operations": OPERATIONS,
    "positions": POSITION_SCHEMES,
    "output_heads": OUTPUT_HEADS,
    "offers": OFFER_INPUTS,
}


@dataclass(frozen=True)
class SearchSpace:
    """Only the candidates that the settings list are included, so registering a new part changes no space."""

    name: str
    candidates: Candidates
    per_layer: bool = False
    budget: Budget | None = None

    @classmethod
    def with_budget(cls, settings: SpaceSettings, sizes: ModelSettings, vocab_size: int) -> SearchSpace:
        space = cls.from_settings(settings, sizes.layers)
        if settings.budget is None:
            return space
        budget = Budget(settings.budget, settings.budget_on, sizes, vocab_size)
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
        for decision, key in ((POSITIONS, "positions"), (OUTPUT_HEAD, "output_heads"), (OFFERS, "offers")):
            if (names := lists[key]) != (DEFAULTS[decision],):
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


class Budget:
    """A bound on an architecture's cost, as a multiple of the plain Transformer's.

    The cost is all the parameters, or those that an output token passes through. The embedding table is left out.
    """

    def __init__(self, multiple: float, counted: str, sizes: ModelSettings, vocab_size: int) -> None:
        """`multiple` is `space.budget`, and `counted` is `space.budget_on`."""
        self.multiple, self.sizes, self.vocab_size = multiple, sizes, vocab_size
        self._of_decoder_only = counted == "decoding"
        self._costs: dict[tuple[str, str], int] = {}
        plain = SHIPPED["transformer"]
        with torch.device("meta"):
            model = Seq2Seq(plain.candidates(), sizes, vocab_size=0)
        self._unit = model.count_decoding_parameters() if self._of_decoder_only else model.count_parameters()
        self._fixed = 1 - self._chosen_cost(plain)

    def cost(self, architecture: Architecture) -> float:
        return self._fixed + self._chosen_cost(architecture)

    def allows(self, architecture: Architecture) -> bool:
        return round(self.cost(architecture), 9) <= self.multiple

    def cost_of(self, decision: str, name: str) -> float:
        """Return what this candidate adds to an architecture's cost."""
        if (decision, name) not in self._costs:
            with torch.device("meta"):
                self._costs[decision, name] = sum(
                    parameter.numel() for parameter in self._build(decision, name).parameters()
                )
        return self._costs[decision, name] / self._unit

    def check(self, candidates: Candidates) -> None:
        least = self._fixed + sum(min(self.cost_of(key, name) for name in names) for key, names in candidates.items())
        if round(least, 9) > self.multiple:
            raise SettingsError(
                f"space.budget: the smallest architecture of this space costs {least:.3f} times the plain Transformer, "
                f"which is over {self.multiple}. Raise it."
            )

    def _chosen_cost(self, architecture: Architecture) -> float:
        return sum(self.cost_of(decision, name) for decision, (name,) in architecture.candidates().items())

    def _build(self, decision: str, name: str) -> nn.Module:
        sizes, in_encoder = self.sizes, decision.startswith("encoder")
        if is_node(decision):
            layers = 0 if in_encoder and self._of_decoder_only else sizes.layers if decision.count(".") == 1 else 1
            return nn.ModuleList(Node([name], sizes, causal=not in_encoder) for _ in range(layers))
        shape = Shape(sizes.width, sizes.ffn, sizes.heads, causal=True)
        if decision == OUTPUT_HEAD:
            return OUTPUT_HEADS[name](shape, self.vocab_size)
        return POSITION_SCHEMES[name](shape) if decision == POSITIONS else OFFER_INPUTS[name](shape)


def _narrowed(settings: SpaceSettings) -> dict[str, tuple[str, ...]]:
    """Return the space's lists, after `include` and `exclude`."""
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

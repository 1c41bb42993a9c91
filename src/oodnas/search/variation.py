"""Varying the proposals' sizes and rates, which a supernet cannot choose and halving can."""

import random
from collections.abc import Iterator
from dataclasses import replace
from itertools import cycle, islice

from oodnas.config.settings import Settings
from oodnas.config.settings.keys import VARIED_KEYS, flatten
from oodnas.model.architecture import NODES_PER_LAYER, SIDES, Architecture

_MOST_COST = 1.15  # of the layers, relative to the run's own. At equal steps, a larger model would always win
_FEWEST_PIECES = 2000


def with_varied_settings(proposals: Iterator[Architecture], settings: Settings) -> Iterator[Architecture]:
    """The first proposal keeps the run's values. In the others, each of `space.settings` stays, or goes up or down."""
    rng, own = random.Random(settings.seed), flatten(settings.model_dump())
    yield from islice(proposals, 1)
    for proposal in proposals:
        values = _draw(own, settings.space.settings, rng)
        while _cost(own | values) > _MOST_COST * _cost(own):
            values = _draw(own, settings.space.settings, rng)
        changed = {key: value for key, value in values.items() if value != own[key]}
        if proposal.overrides or not changed:
            yield proposal
        else:
            yield _at_depth(proposal, int((own | changed)["model.layers"])).with_overrides(changed)


def _draw(own: dict[str, float], keys: tuple[str, ...], rng: random.Random) -> dict[str, float]:
    values = {key: own[key] * VARIED_KEYS[key] ** rng.choice((-1, 0, 0, 1)) for key in keys}
    values = {key: value for key, value in values.items() if value != own[key]}
    for key, value in values.items():
        unit = 8 * own["model.heads"] if key == "model.width" else 1
        values[key] = max(round(value / unit), 1) * unit if isinstance(own[key], int) else round(min(value, 0.9), 6)
    if "model.width" in values:
        values["model.ffn"] = own["model.ffn"] * values["model.width"] // own["model.width"]
    if values.get("data.vocab_size", _FEWEST_PIECES) < _FEWEST_PIECES:
        del values["data.vocab_size"]
    return values


def _cost(values: dict[str, float]) -> float:
    return values["model.layers"] * values["model.width"] ** 2


def _at_depth(architecture: Architecture, layers: int) -> Architecture:
    """Drop the last layers, or repeat the first ones."""
    encoder, decoder = (tuple(islice(cycle(getattr(architecture, side)), NODES_PER_LAYER * layers)) for side in SIDES)
    return replace(architecture, encoder=encoder, decoder=decoder)

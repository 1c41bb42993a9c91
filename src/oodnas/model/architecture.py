"""An architecture, the decisions that it is made of, and its JSON file.

A decision is `positions`, `offers`, `output_head`, or a searched node. `encoder.0` is the first node of every encoder
layer, and `encoder.2.0` that of the third layer alone.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from oodnas.config.settings import Settings
from oodnas.config.settings.keys import MODEL_SIZES
from oodnas.errors import SettingsError, StorageError, suggest
from oodnas.model.offer_inputs import OFFER_INPUTS
from oodnas.model.operations import DECODER_ONLY, IDENTITY, OPERATIONS
from oodnas.model.output_heads import OUTPUT_HEADS
from oodnas.model.positions import POSITION_SCHEMES
from oodnas.storage.files import fingerprint, read_versioned_json
from oodnas.storage.migrations import in_oldest_format

FORMAT = 3
SIDES = ("encoder", "decoder")
NODES_PER_LAYER = 2
FIXED_NODES = {"encoder": ("self_attention",), "decoder": ("self_attention", "cross_attention")}  # first in each layer
POSITIONS, OUTPUT_HEAD, OFFERS = "positions", "output_head", "offers"
DEFAULTS = {POSITIONS: "sinusoidal", OUTPUT_HEAD: "softmax", OFFERS: "nowhere"}  # for decisions that may be left out
OVERRIDABLE = (  # the settings that an architecture may carry
    *MODEL_SIZES,
    "data.vocab_size",
    *("model.dropout", "train.lr", "train.weight_decay", "train.label_smoothing", "recipe.invented_words"),
)

Candidates = dict[str, tuple[str, ...]]  # by decision
OperationWeights = dict[str, dict[str, float]]  # by decision, then by candidate


def node_names(side: str, layer: int | None = None) -> list[str]:
    """Return the decisions for one layer's searched nodes, or without `layer` those that all layers share."""
    return [f"{side}.{node}" if layer is None else f"{side}.{layer}.{node}" for node in range(NODES_PER_LAYER)]


def is_node(decision: str) -> bool:
    return decision.startswith(SIDES)


def uses_lexicon(candidates: Candidates) -> bool:
    return "following" in candidates.get(OUTPUT_HEAD, ()) or bool(set(candidates.get(OFFERS, ())) - {DEFAULTS[OFFERS]})


@dataclass(frozen=True)
class Architecture:
    """`encoder` and `decoder` hold two operations that every layer repeats, or two for each layer in turn."""

    encoder: tuple[str, ...]
    decoder: tuple[str, ...]
    positions: str = DEFAULTS[POSITIONS]
    output_head: str = DEFAULTS[OUTPUT_HEAD]
    offers: str = DEFAULTS[OFFERS]
    overrides: tuple[tuple[str, float], ...] = ()  # its own values of the run's settings, by dotted key

    def __post_init__(self) -> None:
        object.__setattr__(self, "overrides", tuple(sorted(dict(self.overrides).items())))
        for side in SIDES:  # normalise, so that equal architectures compare equal
            layers = self.layers(side)
            object.__setattr__(self, side, layers[0] if len(set(layers)) == 1 else sum(layers, ()))

    @classmethod
    def from_choices(cls, choices: Mapping[str, str]) -> Architecture:
        """`choices` names one candidate for each decision, with each side's nodes in order."""
        encoder, decoder = (tuple(name for key, name in choices.items() if key.startswith(side)) for side in SIDES)
        positions, output_head, offers = (choices.get(key, default) for key, default in DEFAULTS.items())
        return cls(encoder, decoder, positions, output_head, offers)

    @classmethod
    def from_json(cls, content: Mapping[str, Any], origin: object) -> Architecture:
        """Parse any format. The names need not be registered until `check` is called."""
        known = (*DEFAULTS, "overrides")
        for key in sorted(content.keys() - set(known)):  # others are a model's settings, or the user's notes
            if meant := ["overrides"] if key in OVERRIDABLE else get_close_matches(key, known, 1, 0.8):
                raise StorageError(f'{origin}: "{key}" would be ignored. Give its value under "{meant[0]}".')
        sides = []
        for side in SIDES:
            listed = content.get(side)
            layers: list[Any] = (
                listed if isinstance(listed, list) and listed and isinstance(listed[0], list) else [listed]
            )
            if not all(isinstance(layer, list) and len(layer) == NODES_PER_LAYER for layer in layers):
                raise StorageError(
                    f'{origin}: "{side}" must list two operations, as in ["ffn", "identity"], or two for each layer, '
                    'as in [["glu", "ffn"], ["ffn", "identity"]].'
                )
            sides.append(tuple(str(name) for layer in layers for name in layer))
        encoder, decoder = sides
        overrides = content.get("overrides", {})
        if not (isinstance(overrides, dict) and all(isinstance(value, int | float) for value in overrides.values())):
            raise StorageError(f'{origin}: "overrides" must give settings their numbers, as in {{"model.width": 256}}.')
        positions, output_head, offers = (str(content.get(key, default)) for key, default in DEFAULTS.items())
        architecture = cls(encoder, decoder, positions, output_head, offers, tuple(overrides.items()))
        if content.get("format") == 1 < (needed := architecture.to_json()["format"]):
            raise StorageError(f'{origin}: format 1 cannot hold {architecture}. Write "format": {needed}.')
        return architecture

    @classmethod
    def read(cls, path: Path) -> Architecture:
        return cls.from_json(read_versioned_json(path, FORMAT), path)

    @property
    def uses_lexicon(self) -> bool:
        return uses_lexicon(self.candidates())

    def to_json(self) -> dict[str, Any]:
        content: dict[str, Any] = {"format": FORMAT}
        for side in SIDES:
            layers = [list(layer) for layer in self.layers(side)]
            content[side] = layers if len(layers) > 1 else layers[0]
        content |= {key: getattr(self, key) for key in DEFAULTS}
        content |= {"overrides": dict(self.overrides)} if self.overrides else {}
        return in_oldest_format(content, self.uses_lexicon)

    def with_overrides(self, values: Mapping[str, float]) -> Architecture:
        return replace(self, overrides=(*self.overrides, *values.items()))

    def applied_to(self, settings: Settings) -> Settings:
        """Return the settings that this architecture is trained under. Fine-tuning has its own."""
        if settings.init_from or not self.overrides:
            return settings
        try:
            return settings.with_values(dict(self.overrides))
        except SettingsError as error:
            raise SettingsError(f"The overrides of an architecture ({self}) cannot be used.\n{error}") from error

    def fingerprint(self) -> str:
        return fingerprint(self.to_json())

    def layers(self, side: str) -> list[tuple[str, ...]]:
        """Return each layer's searched operations: one entry, if all layers share it."""
        names = tuple(getattr(self, side))
        return [names[start : start + NODES_PER_LAYER] for start in range(0, len(names), NODES_PER_LAYER)]

    def candidates(self) -> Candidates:
        """Return the one candidate of each decision, from which `Seq2Seq` builds the model."""
        choices: dict[str, str] = {}
        for side in SIDES:
            layers = self.layers(side)
            for index, layer in enumerate(layers):
                choices |= dict(zip(node_names(side, index if len(layers) > 1 else None), layer, strict=True))
        return {decision: (name,) for decision, name in (choices | self._non_defaults()).items()}

    def without_identities(self) -> object:
        """Return a key that is equal for architectures that differ only in the position of identities in a layer."""
        sides = ([tuple(name for name in layer if name != IDENTITY) for layer in self.layers(side)] for side in SIDES)
        nodes = (tuple(side[:1] if len(set(side)) == 1 else side) for side in sides)
        return *nodes, *self._non_defaults().items(), self.overrides

    def check(self, depth: int, origin: object) -> None:
        """Raise `SettingsError` unless a model of `depth` layers a side can be built with the registered parts."""
        if wrong := [key for key, _ in self.overrides if key not in OVERRIDABLE]:
            raise SettingsError(f"{origin}: an architecture cannot set {wrong[0]}. {suggest(wrong[0], OVERRIDABLE)}")
        layers = dict(self.overrides).get("model.layers", depth)
        for side in SIDES:
            if (count := len(self.layers(side))) not in (1, layers):
                raise SettingsError(
                    f"{origin}: its {side} lists {count} layers, and the model has {layers}. Set model.layers={count}."
                )
            for name in getattr(self, side):
                OPERATIONS.find(name, origin)
                if side == "encoder" and name in DECODER_ONLY:
                    raise SettingsError(f"{origin}: '{name}' works only in the decoder. Choose another.")
        POSITION_SCHEMES.find(self.positions, origin)
        OUTPUT_HEADS.find(self.output_head, origin)
        OFFER_INPUTS.find(self.offers, origin)

    def _non_defaults(self) -> dict[str, str]:
        return {key: getattr(self, key) for key, default in DEFAULTS.items() if getattr(self, key) != default}

    @property
    def name(self) -> str:
        """The architecture's shipped name, or else its description."""
        return next((name for name, shipped in SHIPPED.items() if shipped == self), str(self))

    def __str__(self) -> str:
        sides = (f"{side} {' '.join('[' + ', '.join(layer) + ']' for layer in self.layers(side))}" for side in SIDES)
        choices = (f"{key.replace('_', ' ')} {name}" for key, name in self._non_defaults().items())
        return ", ".join([*sides, *choices, *(f"{key}={value}" for key, value in self.overrides)])


SHIPPED = {
    "transformer": Architecture(("ffn", "identity"), ("ffn", "identity")),
    "convolutional": Architecture(("sep_conv_5", "ffn"), ("sep_conv_5", "ffn")),
    "recommended": Architecture(
        ("conv_3", "conv_3"), ("gated_conv_3", "ffn"), output_head="following", offers="into_both"
    ),
    "paper_darts": Architecture(("glu", "glu"), ("cross_attention", "cross_attention")),
    "paper_pdarts": Architecture(("identity", "identity"), ("ffn", "ffn")),
}


def find_architecture(name: str, depth: int, key: str = "architecture") -> Architecture:
    """Resolve the setting `key`: a shipped name, a JSON file, or a run folder that holds one."""
    if name in SHIPPED:
        return SHIPPED[name]
    path = Path(name).expanduser()
    if path.is_dir():
        path /= "architecture.json"
    if not path.is_file():
        raise SettingsError(f"{key}: '{path}' is neither a file nor a shipped name. {suggest(name, SHIPPED)}")
    try:
        architecture = Architecture.read(path)
    except StorageError as error:
        raise SettingsError(f"{key}: {error}") from error
    architecture.check(depth, f"{key}: {path}")
    return architecture

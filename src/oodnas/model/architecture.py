"""Which operation, or which candidates, each searched node holds."""

from __future__ import annotations

import random
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from oodnas.errors import SettingsError, StorageError, suggest
from oodnas.model.operations import DECODER_ONLY, operations_for
from oodnas.storage.files import read_versioned_json

FORMAT = 1
SIDES = ("encoder", "decoder")
NODES = ("encoder.0", "encoder.1", "decoder.0", "decoder.1")

Candidates = dict[str, tuple[str, ...]]  # by node


def search_space() -> Candidates:
    return {node: operations_for(node.partition(".")[0]) for node in NODES}


@dataclass(frozen=True)
class Architecture:
    """The two searched operations of an encoder layer and of a decoder layer."""

    encoder: tuple[str, ...]
    decoder: tuple[str, ...]

    @classmethod
    def from_choices(cls, choices: dict[str, str]) -> Architecture:
        names = tuple(choices[node] for node in NODES)
        return cls(encoder=names[:2], decoder=names[2:])

    @classmethod
    def from_json(cls, content: dict[str, Any], origin: Path) -> Architecture:
        for side in SIDES:
            names = content.get(side)
            if not isinstance(names, list) or len(names) != 2:
                raise StorageError(f'{origin}: "{side}" must list two operations, as in ["ffn", "identity"].')
            for name in map(str, names):
                if side == "encoder" and name in DECODER_ONLY:
                    raise StorageError(f"{origin}: '{name}' works only in the decoder. Choose another.")
                if name not in operations_for(side):
                    hint = suggest(name, operations_for(side))
                    raise StorageError(f"{origin}: the {side} has no operation '{name}'. {hint}")
        return cls(tuple(content["encoder"]), tuple(content["decoder"]))

    @classmethod
    def read(cls, path: Path) -> Architecture:
        return cls.from_json(read_versioned_json(path, FORMAT), path)

    def to_json(self) -> dict[str, Any]:
        return {"format": FORMAT, "encoder": list(self.encoder), "decoder": list(self.decoder)}

    def candidates(self) -> Candidates:
        return {node: (name,) for node, name in zip(NODES, self.encoder + self.decoder, strict=True)}

    def __str__(self) -> str:
        return f"encoder [{', '.join(self.encoder)}], decoder [{', '.join(self.decoder)}]"


SHIPPED = {
    "transformer": Architecture(("ffn", "identity"), ("ffn", "identity")),
    "convolutional": Architecture(("sep_conv_5", "ffn"), ("sep_conv_5", "ffn")),
    "paper_darts": Architecture(("glu", "glu"), ("cross_attention", "cross_attention")),
    "paper_pdarts": Architecture(("identity", "identity"), ("ffn", "ffn")),
}


def random_architecture(seed: int) -> Architecture:
    """A uniform draw from the search space."""
    rng = random.Random(seed)
    return Architecture.from_choices({node: rng.choice(names) for node, names in search_space().items()})


def find_architecture(name: str) -> Architecture:
    """Resolve the `architecture` setting: a shipped name, a JSON file, or a run folder that holds one."""
    if name in SHIPPED:
        return SHIPPED[name]
    path = Path(name).expanduser()
    if path.is_dir():
        path /= "architecture.json"
    if not path.is_file():
        raise SettingsError(f"architecture: '{path}' is neither a file nor a shipped name. {suggest(name, SHIPPED)}")
    try:
        return Architecture.read(path)
    except StorageError as error:
        raise SettingsError(f"architecture: {error}") from error

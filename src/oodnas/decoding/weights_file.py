"""`model.safetensors`, with checksums of the weights, the vocabulary and the architecture in its header."""

import json
import zlib
from pathlib import Path

from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor, uint8

from oodnas.errors import DamagedError

Weights = dict[str, Tensor]
Companions = dict[str, bytes]  # by the name of a file beside the weights: what in it they depend on

_KEY = "oodnas_crc32"
_SHORTEST_ROW = 8  # that is all zeros only by damage


def serialize_weights(weights: Weights, companions: Companions) -> bytes:
    sums = {name: zlib.crc32(content) for name, content in companions.items()}
    return save(weights, metadata={_KEY: json.dumps({"weights": _checksum(weights), **sums})})


def read_weights(path: Path, companions: Companions) -> Weights:
    """A file of 0.1 has no checksums. It is refused only if it is plainly damaged."""
    try:
        with safe_open(path, framework="pt") as file:
            weights = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118  # it is no dict
            stored = json.loads((file.metadata() or {}).get(_KEY, "null"))
        is_whole = stored["weights"] == _checksum(weights) if stored else all(map(_looks_trained, weights.values()))
        others = [name for name, content in companions.items() if stored and stored[name] != zlib.crc32(content)]
    except (OSError, SafetensorError, ValueError, LookupError, TypeError) as error:
        raise DamagedError(f"{path} is missing or damaged. Restore it from a copy.") from error
    if not is_whole:
        raise DamagedError(f"{path} is damaged: these are not the weights that were saved. Restore it from a copy.")
    if others:
        raise DamagedError(
            f"{path.with_name(others[0])} is damaged: it does not fit the weights. Restore it from a copy."
        )
    return weights


def _checksum(weights: Weights) -> int:
    total = 0
    for name in sorted(weights):
        total = zlib.crc32(weights[name].detach().cpu().reshape(-1).view(uint8).numpy().data, total)
    return total


def _looks_trained(tensor: Tensor) -> bool:
    has_rows = tensor.dim() == 2 and tensor.size(1) >= _SHORTEST_ROW
    return bool(tensor.isfinite().all()) and not (has_rows and bool(tensor.eq(0).all(1).any()))

"""Resumable state on disk: tensors in a safetensors file, with the plain data around them as JSON."""

import json
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor

from oodnas.errors import StorageError
from oodnas.runs.files import check_format, replacing

FORMAT = 1

State = dict[str, Any]


def save_state(path: Path, state: State) -> None:
    """`state` nests dicts, lists and tuples of tensors and JSON values. Nothing is pickled."""
    tensors: dict[str, Tensor] = {}

    def pack(value: Any) -> Any:
        if isinstance(value, Tensor):
            name = str(len(tensors))
            tensors[name] = value.detach().to("cpu", copy=True).contiguous()
            return {"tensor": name}
        if isinstance(value, dict):  # as pairs, since optimisers have integer keys
            return {"dict": [[key, pack(item)] for key, item in value.items()]}
        if isinstance(value, list | tuple):
            return {"tuple" if isinstance(value, tuple) else "list": [pack(item) for item in value]}
        return value

    header = json.dumps({"format": FORMAT, "state": pack(state)})
    with replacing(path) as draft:
        save_file(tensors, draft, metadata={"oodnas": header})


def load_state(path: Path) -> State:
    try:
        with safe_open(path, framework="pt") as file:

            def unpack(value: Any) -> Any:
                if not isinstance(value, dict):
                    return value
                ((kind, content),) = value.items()
                if kind == "tensor":
                    return file.get_tensor(content).clone()
                if kind == "dict":
                    return {key: unpack(item) for key, item in content}
                return tuple(map(unpack, content)) if kind == "tuple" else list(map(unpack, content))

            header = check_format(json.loads(file.metadata()["oodnas"]), FORMAT, path)
            return dict(unpack(header["state"]))
    except (OSError, SafetensorError, KeyError, TypeError, ValueError) as error:
        raise StorageError(f"{path} is missing or damaged ({error}). Restore it, or start a new run.") from error


class Checkpoints:
    """The newest few states of one phase of a run."""

    KEPT = 2

    def __init__(self, folder: Path, phase: str) -> None:
        self.folder = folder
        self.phase = phase

    def paths(self) -> list[Path]:
        """Oldest first."""
        return sorted(self.folder.glob(f"{self.phase}-*.safetensors"))

    def save(self, step: int, state: State) -> None:
        save_state(self.folder / f"{self.phase}-{step:09d}.safetensors", state)
        for path in self.paths()[: -self.KEPT]:
            path.unlink()

    def latest(self) -> State | None:
        paths = self.paths()
        return load_state(paths[-1]) if paths else None

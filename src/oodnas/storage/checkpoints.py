"""Resumable state on disk: tensors in a safetensors file, with the plain data around them as JSON."""

import json
import os
import re
import zlib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor

from oodnas.errors import DamagedError
from oodnas.progress import log
from oodnas.storage.files import check_format, replacing

FORMAT = 1

StateDict = dict[str, Any]


class Checkpoints:
    """The newest few states of one phase of a run."""

    KEPT = 2

    def __init__(self, folder: Path, phase: str) -> None:
        self.folder = folder
        self.phase = phase

    def paths(self) -> list[Path]:
        return numbered_files(self.folder, self.phase)

    def save(self, step: int, state: StateDict) -> None:
        save_state(self.folder / f"{self.phase}-{step:09d}.safetensors", state)
        drafts = [*self.folder.glob(".*.safetensors.partial"), *self.folder.glob(".tmp??????")]  # left by a killed run
        for path in [*self.paths()[: -self.KEPT], *drafts]:
            path.unlink()

    def latest(self) -> StateDict | None:
        """Return the newest undamaged state. Newer, damaged files are renamed to `.damaged`."""
        paths = self.paths()
        for index in reversed(range(len(paths))):
            try:
                state = load_state(paths[index])
            except DamagedError as error:
                if index == 0:
                    raise DamagedError(
                        f"No {self.phase} checkpoint in {self.folder} is whole. Restore one from a copy, or delete "
                        f"the {self.phase}-* files to begin that phase again."
                    ) from error
                continue
            for path in paths[index + 1 :]:
                log.warning("%s is damaged. Going back to %s.", path, paths[index].name)
                path.replace(path.with_suffix(".damaged"))
            return state
        return None


def save_state(path: Path, state: StateDict) -> None:
    """Save `state`, which nests dicts, lists and tuples of tensors and JSON values. Nothing is pickled."""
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

    packed = pack(state)
    header = json.dumps({"format": FORMAT, "checksum": _checksum(packed, tensors.values()), "state": packed})
    with replacing(path) as draft:
        try:
            save_file(tensors, draft, metadata={"oodnas": header})
        except SafetensorError as error:  # safetensors reports a full disk only in its message
            if code := re.search(r"os error (\d+)", str(error)):
                raise OSError(int(code[1]), os.strerror(int(code[1]))) from error
            raise


def load_state(path: Path) -> StateDict:
    tensors: list[Tensor] = []
    try:
        with safe_open(path, framework="pt") as file:

            def unpack(value: Any) -> Any:
                if not isinstance(value, dict):
                    return value
                ((kind, content),) = value.items()
                if kind == "tensor":
                    tensors.append(file.get_tensor(content).clone())
                    return tensors[-1]
                if kind == "dict":
                    return {key: unpack(item) for key, item in content}
                return tuple(map(unpack, content)) if kind == "tuple" else list(map(unpack, content))

            header = check_format(json.loads(file.metadata()["oodnas"]), FORMAT, path)
            state = dict(unpack(header["state"]))
            if _checksum(header["state"], tensors) != header["checksum"]:
                raise ValueError("its checksum is wrong")
            return state
    except (FileNotFoundError, SafetensorError, KeyError, TypeError, ValueError) as error:
        raise DamagedError(f"{path} is missing or damaged ({error}). Restore it, or start a new run.") from error


def numbered_files(folder: Path, kind: str) -> list[Path]:
    """Return our files of this kind, oldest first. A user's renamed copies are ignored."""
    return sorted(folder.glob(f"{kind}-{'[0-9]' * 9}.safetensors"))


def _checksum(packed: Any, tensors: Iterable[Tensor]) -> int:
    total = zlib.crc32(json.dumps(packed).encode())
    for tensor in tensors:
        total = zlib.crc32(tensor.numpy().reshape(-1).view("u1").data, total)
    return total

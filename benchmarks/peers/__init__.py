"""JoeyNMT and CTranslate2, in an environment of their own that borrows our torch, so that both sides use one build."""

import json
import site
import subprocess
import venv
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

from oodnas.config.settings import ModelSettings

HERE = Path(__file__).parent
ENVIRONMENT = Path("build/peers").absolute()
PEERS = ["joeynmt==2.3.0", "ctranslate2==4.9.4"]
THEY_IMPORT = ["importlib_metadata", "matplotlib", "plotly", "subword-nmt", "sentencepiece==0.2.0"]


@cache
def python() -> Path:
    program, done = ENVIRONMENT / "bin/python", ENVIRONMENT / ".installed"
    if not done.exists():
        venv.create(ENVIRONMENT, clear=True, with_pip=True)
        (next(ENVIRONMENT.glob("lib/*/site-packages")) / "ours.pth").write_text("\n".join(site.getsitepackages()))
        for arguments in (THEY_IMPORT, ["--no-deps", "--ignore-installed", *PEERS]):
            subprocess.run([program, "-m", "pip", "install", "--quiet", *arguments], check=True)
        done.touch()
    return program


@contextmanager
def decoder(name: str, folder: Path) -> Iterator[Callable[[], list[list[int]]]]:
    """A function that has the peer translate the batch in `folder` once."""
    command = [python(), HERE / "decode.py", name, folder]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, text=True, bufsize=1, **pipes) as process:

        def translate() -> list[list[int]]:
            assert process.stdout
            print(file=process.stdin)
            return list(json.loads(process.stdout.readline()))

        yield translate


def joey_model(model: ModelSettings) -> dict[str, Any]:
    """The plain Transformer of this size, in JoeyNMT's configuration."""
    side = {
        "type": "transformer",
        "num_layers": model.layers,
        "num_heads": model.heads,
        "hidden_size": model.width,
        "ff_size": model.ffn,
        "dropout": model.dropout,
        "layer_norm": "pre",
        "embeddings": {"embedding_dim": model.width, "scale": True},
    }
    return {"tied_embeddings": True, "tied_softmax": True, "encoder": side, "decoder": dict(side)}

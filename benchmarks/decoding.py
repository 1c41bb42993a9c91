"""Beam search with random weights, and outputs forced to one length so that every decoder does the same work."""

import json
import subprocess
import sys
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch
from safetensors.torch import save_file

from benchmarks import peers
from benchmarks.measure import Figure, seconds_in_turn
from oodnas.config.request import compose_settings
from oodnas.model.architecture import SHIPPED, Architecture
from oodnas.model.operations import DECODER_ONLY, OPERATIONS
from oodnas.model.seq2seq import Seq2Seq
from oodnas.model.tokens import EOS, SPECIAL_PIECES
from oodnas.translation.beam import Beam
from oodnas.translation.ctranslate2 import export_ctranslate2, position_table
from oodnas.translation.onnx_export import trace
from oodnas.translation.onnx_translator import OnnxDecoder, OnnxEngine
from oodnas.translation.quantising import quantise
from oodnas.translation.torch_translator import TorchDecoder

PIECES = [*SPECIAL_PIECES, *(f"w{number}" for number in range(len(SPECIAL_PIECES), 4000))]
SENTENCES, LENGTH, BEAM = 32, 16, 4
PEERS = ("ctranslate2", "int8", "joeynmt")  # int8 is CTranslate2's
SEARCHED = "paper_darts"


def random_model(architecture: Architecture, size: str) -> Seq2Seq:
    torch.manual_seed(0)
    return Seq2Seq(architecture.candidates(), compose_settings(["data=toy", f"model={size}"]).model, len(PIECES)).eval()


def random_source(sentences: int) -> torch.Tensor:
    return torch.randint(len(SPECIAL_PIECES), len(PIECES), (sentences, LENGTH)).index_fill(
        1, torch.tensor(LENGTH - 1), EOS
    )


@torch.inference_mode()
def decode(model: Seq2Seq, source: torch.Tensor, length: int) -> list[list[int]]:
    """`length` decoder steps, of which the last gives the EOS."""
    search = Beam(BEAM, 0.6, shortest=length - 1).search
    found = search(TorchDecoder(model, source), source.cpu().numpy(), np.full(len(source), length))
    return [best[0].tokens for best in found]


def write_task(folder: Path, model: Seq2Seq, source: torch.Tensor) -> None:
    (folder / "ct2").mkdir()
    export_ctranslate2(model, PIECES, folder / "ct2")
    positions = position_table(model, 2 * LENGTH)
    save_file(model.state_dict() | {"positions": positions}, folder / "weights.safetensors")
    task = {"pieces": PIECES, "source": source.tolist(), "length": LENGTH, "beam": BEAM}
    task |= {"threads": torch.get_num_threads(), "joey_model": peers.joey_model(model.settings)}
    (folder / "task.json").write_text(json.dumps(task))


def exported(model: Seq2Seq, source: torch.Tensor) -> list[Callable[[], object]]:
    """Return functions that decode the batch through ONNX Runtime, in fp32 and in int8."""
    graphs, ids = trace(model), source.numpy()
    search = Beam(BEAM, 0.6, shortest=LENGTH - 1).search
    return [
        lambda engine=engine: search(OnnxDecoder(engine, ids), ids, np.full(len(ids), LENGTH))
        for engine in (OnnxEngine(*graphs), OnnxEngine(*map(quantise, graphs)))
    ]


def against_peers() -> list[Figure]:
    model, searched = (random_model(SHIPPED[name], "base") for name in ("transformer", SEARCHED))
    source = random_source(SENTENCES)
    decoders = {"torch": partial(decode, model, source, LENGTH)}
    decoders |= dict(zip(("onnx", "onnx int8"), exported(model, source), strict=True))
    decoders |= dict(zip(("searched", "searched int8"), exported(searched, source), strict=True))
    with TemporaryDirectory() as name, ExitStack() as stack:
        write_task(Path(name), model, source)
        decoders |= {peer: stack.enter_context(peers.decoder(peer, Path(name))) for peer in PEERS}
        ours = decode(model, source, LENGTH + 1)  # the peers stop short of an EOS
        equal = {
            peer: sum(own == theirs[:LENGTH] for own, theirs in zip(ours, decoders[peer](), strict=True))
            for peer in PEERS
        }
        seconds = dict(zip(decoders, seconds_in_turn(list(decoders.values()), rounds=5), strict=True))

    def figure(title: str, route: str, peer: str, target: float | None = None) -> Figure:
        detail = " and ".join(f"{SENTENCES * LENGTH / seconds[key]:.0f}" for key in (route, peer)) + " tokens/s"
        detail += f"; {equal[peer]} of {SENTENCES} outputs equal" if route == "torch" else ""
        return Figure(f"Beam search, {title}", seconds[peer] / seconds[route], detail, at_least=target)

    return [
        figure("torch over JoeyNMT", "torch", "joeynmt", 3),
        figure("torch over CTranslate2", "torch", "ctranslate2", 0.8),
        figure("ONNX over CTranslate2", "onnx", "ctranslate2", 1.5),
        figure("ONNX over CTranslate2, both in int8", "onnx int8", "int8", 1),
        figure(f"{SEARCHED} in ONNX over CTranslate2's Transformer", "searched", "ctranslate2"),
        figure("the same in int8", "searched int8", "int8"),
    ]


def first_translation() -> list[Figure]:
    """From starting `oodnas translate` to its end. The model is untrained, so it writes as much as it may."""

    def call(*arguments: object) -> None:
        command = [sys.executable, "-m", "oodnas", *map(str, arguments)]
        subprocess.run(command, input=b"Save the file.\n", capture_output=True, check=True)

    with TemporaryDirectory() as name:
        run, export = Path(name, "run"), Path(name, "export")
        call(
            "run", "data=demo", "experiment=paper", "method=transformer", "train.steps=1", "until=train", f"out='{run}'"
        )
        call("export", run, "--to", "onnx", "--out", export)
        onnx, with_torch = seconds_in_turn([partial(call, "translate", folder) for folder in (export, run)], rounds=3)
    return [Figure("Seconds to the first translation, ONNX", onnx, f"{with_torch:.1f} s with torch", at_most=1)]


def by_length() -> list[Figure]:
    """A token's time at length 128 over that at 16. Self-attention's must grow; no other operation's may add to it."""
    growth, source = {}, random_source(8)
    for name in OPERATIONS:
        encoder = ("identity",) * 2 if name in DECODER_ONLY else (name, name)
        model = random_model(Architecture(encoder, (name, name)), "tiny")
        short, long = seconds_in_turn([partial(decode, model, source, n) for n in (16, 128)], rounds=9)
        growth[name] = (long / 128) / (short / 16)
    attention, plain = growth.pop("self_attention"), growth["identity"]
    worst = max(growth, key=growth.__getitem__)
    detail = f"{worst} {growth[worst]:.2f}, self_attention {attention:.2f}, identity {plain:.2f}"
    return [Figure("Growth with length, worst over self-attention", growth[worst] / attention, detail, at_most=1)]

"""Beam search with random weights, and outputs forced to one length so that every decoder does the same work."""

import json
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import torch
from safetensors.torch import save_file

from benchmarks import peers
from benchmarks.measure import Figure, seconds_in_turn
from oodnas.composition import compose_settings
from oodnas.decoding.beam_search import beam_search
from oodnas.decoding.export import export_ctranslate2, position_table
from oodnas.model.architecture import SHIPPED, Architecture
from oodnas.model.operations import DECODER_ONLY, OPERATIONS
from oodnas.model.seq2seq import Seq2Seq
from oodnas.tokens import EOS, SPECIAL_PIECES

PIECES = [*SPECIAL_PIECES, *(f"w{number}" for number in range(len(SPECIAL_PIECES), 4000))]
SENTENCES, LENGTH, BEAM = 32, 16, 4


def random_model(architecture: Architecture, size: str) -> Seq2Seq:
    torch.manual_seed(0)
    return Seq2Seq(architecture.candidates(), compose_settings(["data=toy", f"model={size}"]).model, len(PIECES)).eval()


def random_source(sentences: int) -> torch.Tensor:
    return torch.randint(len(SPECIAL_PIECES), len(PIECES), (sentences, LENGTH)).index_fill(
        1, torch.tensor(LENGTH - 1), EOS
    )


def decode(model: Seq2Seq, source: torch.Tensor, length: int) -> list[list[int]]:
    """`length` decoder steps, of which the last gives the EOS."""
    return beam_search(model, source, BEAM, 0.6, torch.full((len(source),), length), shortest=length - 1)


def write_task(folder: Path, model: Seq2Seq, source: torch.Tensor) -> None:
    export_ctranslate2(model, PIECES, folder / "ct2", {})
    positions = position_table(model, 2 * LENGTH)
    save_file(model.state_dict() | {"positions": positions}, folder / "weights.safetensors")
    task = {"pieces": PIECES, "source": source.tolist(), "length": LENGTH, "beam": BEAM}
    task |= {"threads": torch.get_num_threads(), "joey_model": peers.joey_model(model.settings)}
    (folder / "task.json").write_text(json.dumps(task))


def against_peers() -> list[Figure]:
    model, source = random_model(SHIPPED["transformer"], "base"), random_source(SENTENCES)
    with TemporaryDirectory() as name:
        folder = Path(name)
        write_task(folder, model, source)
        with peers.decoder("ctranslate2", folder) as ct2, peers.decoder("joeynmt", folder) as joey:
            decoders = [partial(decode, model, source, LENGTH), ct2, joey]
            outputs = [decode(model, source, LENGTH + 1), ct2(), joey()]  # the peers stop short of an EOS
            seconds = seconds_in_turn(decoders, rounds=5, warmup=0)
    figures, rates = [], [SENTENCES * LENGTH / time for time in seconds]
    for index, (peer, target) in enumerate((("CTranslate2", 0.8), ("JoeyNMT", 3)), 1):
        equal = sum(ours == theirs[:LENGTH] for ours, theirs in zip(outputs[0], outputs[index], strict=True))
        detail = f"{rates[0]:.0f} and {rates[index]:.0f} tokens/s; {equal} of {SENTENCES} outputs equal"
        figures.append(Figure(f"Beam search over {peer}", rates[0] / rates[index], detail, at_least=target))
    return figures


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

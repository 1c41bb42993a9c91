"""Runs in the peers' environment: loads our weights, and translates the batch once for each line of input."""

import json
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any

Translate = Callable[[], list[list[int]]]

# JoeyNMT's name for each of a layer's nodes and its norm, in our order.
NODES = {
    "encoder": [("src_src_att", "layer_norm"), ("feed_forward", "feed_forward.layer_norm")],
    "decoder": [
        ("trg_trg_att", "x_layer_norm"),
        ("src_trg_att", "dec_layer_norm"),
        ("feed_forward", "feed_forward.layer_norm"),
    ],
}
MAPS = {
    "query_key_value": ["q_layer", "k_layer", "v_layer"],
    "query": ["q_layer"],
    "key_value": ["k_layer", "v_layer"],
    "output": ["output_layer"],
    "expand": ["pwff_layer.0"],
    "contract": ["pwff_layer.3"],
}


def ctranslate2(folder: Path, task: Any, weights: str = "float32") -> Translate:
    import ctranslate2

    translator = ctranslate2.Translator(str(folder / "ct2"), compute_type=weights, intra_threads=task.threads)
    source = [[task.pieces[token] for token in sentence[:-1]] for sentence in task.source]
    ids = {piece: number for number, piece in enumerate(task.pieces)}
    options = {"min_decoding_length": task.length, "max_decoding_length": task.length, "beam_size": task.beam}
    options["suppress_sequences"] = [[piece] for piece in task.pieces[:3]]
    return lambda: [[ids[p] for p in result.hypotheses[0]] for result in translator.translate_batch(source, **options)]


def joeynmt(folder: Path, task: Any) -> Translate:
    import torch
    from joeynmt.model import build_model
    from joeynmt.search import beam_search
    from joeynmt.vocabulary import Vocabulary
    from safetensors.torch import load_file

    # Its specials come in the order unk, pad, bos, eos; ours begin pad, unk. Neither of the two occurs here.
    names = dict(zip(("unk", "pad", "bos", "eos"), task.pieces, strict=False))
    specials = {f"{name}_token": piece for name, piece in names.items()} | {f"{n}_id": i for i, n in enumerate(names)}
    vocabulary = Vocabulary(task.pieces[4:], SimpleNamespace(**specials, sep_token=None, lang_tags=[]))
    model = build_model(task.joey_model, vocabulary, vocabulary).eval()
    ours, theirs = load_file(folder / "weights.safetensors"), model.state_dict()
    theirs["src_embed.lut.weight"].copy_(ours.pop("embedding"))
    for side in NODES:
        theirs[f"{side}.pe.pe"][0, : len(ours["positions"])] = ours["positions"]
    del ours["positions"]
    for key, value in ours.items():
        side, *path, kind = key.split(".")
        if path == ["norm"]:
            targets = [f"{side}.layer_norm"]
        else:
            node, norm = NODES[side][int(path[2])]
            parts = [norm] if path[-1] == "norm" else [f"{node}.{name}" for name in MAPS[path[-1]]]
            targets = [f"{side}.layers.{path[1]}.{part}" for part in parts]
        for target, block in zip(targets, value.chunk(len(targets)), strict=True):
            theirs[f"{target}.{kind}"].copy_(block)
    source = torch.tensor(task.source)
    mask, lengths = torch.ones_like(source, dtype=torch.bool)[:, None], torch.full([len(source)], source.size(1))

    @torch.no_grad()
    def translate() -> list[list[int]]:
        memory = model(return_type="encode", src=source, src_length=lengths, src_mask=mask)[0]
        options = {"min_output_length": task.length, "generate_unk": False}
        return list(beam_search(model, task.beam, memory, None, mask, task.length, 0.6, **options)[0].tolist())

    return translate


if __name__ == "__main__":
    place = Path(sys.argv[2])
    build = {"ctranslate2": ctranslate2, "int8": partial(ctranslate2, weights="int8"), "joeynmt": joeynmt}[sys.argv[1]]
    run = build(place, SimpleNamespace(**json.loads((place / "task.json").read_text())))
    for _ in sys.stdin:
        print(json.dumps(run()), flush=True)

"""Exporting any architecture as two ONNX graphs, traced from the operations' own `start` and `step`."""

import logging
import warnings
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from oodnas.data.lexicon.table import write_lexicon
from oodnas.data.tokenizer import FILE_NAME
from oodnas.errors import SettingsError, require
from oodnas.model import fast
from oodnas.model.offers import Field
from oodnas.model.operations.base import Context, OperationState
from oodnas.model.seq2seq import DecoderState, Seq2Seq
from oodnas.model.tokens import BOS, EOS, PAD
from oodnas.storage.files import write_json
from oodnas.storage.interrupts import deferring_signals
from oodnas.translation.corrections import write_corrections
from oodnas.translation.model_config import CONFIG_FILE
from oodnas.translation.onnx_translator import DECODER, ENCODER, FORMAT, OnnxDecoder, OnnxEngine
from oodnas.translation.quantising import quantise
from oodnas.translation.torch_translator import TorchDecoder, Translator

_OPSET = 18
_CURE = "An operation of your own must take its sizes from x.size(), and must not branch on them."


def export_onnx(translator: Translator, folder: Path, int8: bool = False) -> None:
    """Write the export's files into `folder`, which must exist. The translator must be on the CPU."""
    for package in ("onnxscript", "onnxruntime"):
        require(package, "To export to ONNX")
    graphs = trace(translator.model)
    _check(translator.model, graphs)
    files = dict(zip((ENCODER, DECODER), map(quantise, graphs) if int8 else graphs, strict=True))
    files[FILE_NAME] = translator.tokenizer.model
    for name, content in files.items():
        (folder / name).write_bytes(content)
    if translator.lexicon:
        write_lexicon(folder, translator.lexicon)
    write_corrections(folder, translator.languages, translator.corrections)
    about = {"format": FORMAT, "int8": int8, "crc32": {name: zlib.crc32(content) for name, content in files.items()}}
    write_json(folder / CONFIG_FILE, translator.architecture.to_json() | translator.config.to_json() | {"onnx": about})


def trace(model: Seq2Seq) -> tuple[bytes, bytes]:
    """Return the encoder and decoder graphs. The example's sizes all differ, so the tracer cannot confuse two axes."""
    sentences, length, beam, steps = 3, 19, 5, 13
    source, parents = torch.full((sentences, length), EOS), torch.zeros(sentences, beam, dtype=torch.int64)
    previous, any_size = torch.full((sentences, beam), BOS), torch.export.Dim.AUTO
    given = {"source": source} | ({"offers": _offers(source, pieces=2)} if model.uses_lexicon else {})
    with fast.disabled(), model.evaluating():
        state = model.start(*given.values())
        for _ in range(steps):
            before = state.select(parents.flatten())
            state = model.step(previous.flatten(), before)[1]
        parts = _named(state)
        changing = [
            name for name, tensor in parts.items() if "hypothesis" in name or tensor is not _named(before)[name]
        ]
        example = [torch.cat([x, x[:2]]) if "hypothesis" in name else x.clone() for name, x in parts.items()]
        both_axes = {0: any_size, 1: any_size}
        # An axis of size 1 stays fixed. If it could vary, the tracer would equate it with what it is broadcast to.
        free = [{axis: any_size for axis, size in enumerate(x.shape) if size > 1} for x in example]
        sizes = [both_axes, both_axes, None, free]
        inputs, outputs = ["previous", "parents", "position", *parts], ["log_probs", *(f"next_{n}" for n in changing)]
        arguments = (previous, parents, torch.tensor([steps]), example)
        return (
            _graph(_Start(model), (list(given.values()),), [[both_axes] * len(given)], list(given), list(parts)),
            _graph(_Step(model, list(parts), changing), arguments, sizes, inputs, outputs),
        )


def _offers(source: Tensor, pieces: int) -> Tensor:
    """Return made-up offers, in which each token is a word that has itself as a candidate `pieces` times."""
    offers = torch.zeros(len(source), pieces * source.size(1), len(Field), dtype=torch.int64)
    offers[..., Field.TOKEN] = tokens = source.repeat_interleave(pieces, 1)
    offers[..., Field.COMPLETES] = tokens != EOS  # the end of the sentence is always due
    offers[..., Field.WORD] = offers[..., Field.ANCHOR] = torch.arange(offers.size(1)) // pieces
    return offers


def _named(state: DecoderState) -> dict[str, Tensor]:
    context = state.context
    assert context.memory is not None
    assert context.source is not None
    parts = {"sentence_mask": context.mask, "sentence_memory": context.memory, "sentence_source": context.source}
    for node, own in enumerate(state.nodes):
        parts |= {f"hypothesis_{node}_{index}": tensor for index, tensor in enumerate(own.per_hypothesis)}
        parts |= {f"sentence_{node}_{index}": tensor for index, tensor in enumerate(own.per_sentence)}
    return parts


class _Start(nn.Module):
    def __init__(self, model: Seq2Seq) -> None:
        super().__init__()
        self.model = model

    def forward(self, given: list[Tensor]) -> tuple[Tensor, ...]:
        return tuple(tensor.clone() for tensor in _named(self.model.start(*given)).values())


class _Step(nn.Module):
    def __init__(self, model: Seq2Seq, names: list[str], changing: list[str]) -> None:
        super().__init__()
        self.model, self.names, self.changing = model, names, changing

    def forward(self, previous: Tensor, parents: Tensor, position: Tensor, state: list[Tensor]) -> tuple[Tensor, ...]:
        parts = dict(zip(self.names, state, strict=True))

        def of(kind: str, node: int) -> tuple[Tensor, ...]:
            return tuple(tensor for name, tensor in parts.items() if name.startswith(f"{kind}_{node}_"))

        count = len(list(self.model.decoder.nodes())) + self.model.uses_lexicon
        nodes = [OperationState(of("hypothesis", node), of("sentence", node)) for node in range(count)]
        before = DecoderState(position, Context(state[0], state[1], state[2]), nodes).select(parents.flatten())
        log_probs, after = self.model.step(previous.flatten(), before)
        return log_probs, *(_named(after)[name] for name in self.changing)


def _graph(
    module: nn.Module, example: tuple[Any, ...], sizes: list[Any], inputs: list[str], outputs: list[str]
) -> bytes:
    try:
        with deferring_signals() as stops, _quietly():  # torch reports an interrupt as a failure to trace
            names: dict[str, Any] = {"input_names": inputs, "output_names": outputs, "opset_version": _OPSET}
            program = torch.onnx.export(
                module.eval(), example, dynamo=True, dynamic_shapes=sizes, verbose=False, **names
            )
    except torch.onnx.OnnxExporterError as error:
        if stops:
            raise stops[0] from None
        cause = str(error.__cause__ or error).partition("\n")[0]
        raise SettingsError(f"torch cannot trace this model ({cause}). {_CURE}") from error
    assert program is not None
    graph = program.model_proto
    for part in (graph.graph, *graph.graph.node):
        part.ClearField("metadata_props")  # they hold stack traces, with this machine's paths
    return bytes(graph.SerializeToString())


@contextmanager
def _quietly() -> Iterator[None]:
    level = logging.root.manager.disable
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            yield
    finally:
        logging.disable(level)


def _check(model: Seq2Seq, graphs: Sequence[bytes]) -> None:
    """Check that torch and ONNX agree over a few decoding steps, at sizes other than the traced ones."""
    source = np.array([[BOS, BOS, BOS, EOS], [BOS, EOS, PAD, PAD]])
    with model.evaluating():
        given = [source, _offers(torch.from_numpy(source), pieces=3).numpy()][: 1 + model.uses_lexicon]
        ours, theirs = TorchDecoder(model, *map(torch.from_numpy, given)), OnnxDecoder(OnnxEngine(*graphs), *given)
        moves = [([0, 0, 1, 1], None), ([1, 0, 3, 3], None), ([3, 2], [1]), ([0], None)]
        previous = np.full(2, BOS)
        for hypotheses, sentences in moves:
            try:
                agrees = np.allclose(ours.step(previous).numpy(), theirs.step(previous), atol=1e-2)
            except Exception as error:  # ONNX Runtime's errors share no base
                raise SettingsError(f"The exported model fails at other sizes ({error}). {_CURE}") from error
            if not agrees:
                raise SettingsError(f"The exported model gives other results than the original. {_CURE}")
            for decoder in (ours, theirs):
                decoder.select(np.array(hypotheses), None if sentences is None else np.array(sentences))
            previous = EOS + np.arange(len(hypotheses))

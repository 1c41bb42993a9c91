"""Translating with an exported model, through ONNX Runtime and without torch.

`encoder.onnx` maps `source`, and `offers` if the model uses the lexicon, to the decoder's first state. `decoder.onnx`
takes the `previous` tokens, their `position`, the `parents` that the hypotheses extend, and the state. It returns
`log_probs`, and `next_NAME` for each state tensor that changes. A tensor's name begins with `sentence` or `hypothesis`,
which says what its rows are.
"""

from __future__ import annotations

import os
import zlib
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from oodnas.data.lexicon.table import read_lexicon
from oodnas.data.token_store import Indices
from oodnas.data.tokenizer import FILE_NAME, Tokenizer
from oodnas.errors import DamagedError, SettingsError, require
from oodnas.storage.files import check_format
from oodnas.translation.beam import Floats
from oodnas.translation.corrections import read_corrections
from oodnas.translation.model_config import read_config
from oodnas.translation.translator import BeamTranslator

FORMAT = 1  # of the graphs' inputs and outputs
ENCODER, DECODER = "encoder.onnx", "decoder.onnx"
CHECKED_FILES = (ENCODER, DECODER, FILE_NAME)


class OnnxTranslator(BeamTranslator):
    def __init__(self, folder: Path, device: str = "auto") -> None:
        if device not in ("auto", "cpu"):
            raise SettingsError(f"device: an exported model runs on the CPU. For {device}, use the model it came from.")
        content, self.config = read_config(folder)
        checksums = check_format(content["onnx"], FORMAT, folder).get("crc32", {})
        files = {name: path.read_bytes() if (path := folder / name).is_file() else b"" for name in CHECKED_FILES}
        for name in CHECKED_FILES:
            if zlib.crc32(files[name]) != checksums.get(name):
                raise DamagedError(f"{folder / name} is missing or damaged. Restore it, or export the model again.")
        self.tokenizer = Tokenizer(files[FILE_NAME], (self.config.src, self.config.tgt) if self.config.moses else None)
        self.engine = OnnxEngine(files[ENCODER], files[DECODER])
        self.lexicon = read_lexicon(folder, self.uses_offers)
        self.corrections = read_corrections(folder, self.languages)
        if b"DynamicQuantizeLinear" in files[DECODER]:  # an older int8 export, which shares a scale across the batch
            self.largest_batch = 1

    @property
    def uses_offers(self) -> bool:
        return len(self.engine.encoder.get_inputs()) > 1

    def start(self, source: Indices, offers: Indices | None) -> OnnxDecoder:
        return OnnxDecoder(self.engine, source, offers)


class OnnxEngine:
    def __init__(self, encoder: bytes, decoder: bytes) -> None:
        require("onnxruntime", "To use a model in ONNX")
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.log_severity_level = 3
        threads = os.environ.get("OMP_NUM_THREADS", "")
        options.intra_op_num_threads = int(threads) if threads.isdecimal() else 0
        options.add_session_config_entry("session.force_spinning_stop", "1")  # the two graphs take turns on the cores
        self.encoder, self.decoder = (
            onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"]) for graph in (encoder, decoder)
        )
        self.inputs = {one.name for one in self.decoder.get_inputs()}
        self.first_state = [one.name for one in self.encoder.get_outputs() if one.name in self.inputs]
        self.outputs = [one.name for one in self.decoder.get_outputs()]


class OnnxDecoder:
    """One batch, as a `Decoder`."""

    def __init__(self, engine: OnnxEngine, source: Indices, offers: Indices | None = None) -> None:
        self.engine = engine
        given = {"source": source} | ({} if offers is None else {"offers": offers})
        self.state = dict(zip(engine.first_state, engine.encoder.run(engine.first_state, given), strict=True))
        self.sentences, self.position, self.parents = len(source), 0, np.arange(len(source))

    def step(self, previous: Indices) -> Floats:
        beams = {"previous": previous.reshape(self.sentences, -1), "parents": self.parents.reshape(self.sentences, -1)}
        given = self.state | beams | {"position": np.array([self.position])}
        log_probs, *changed = self.engine.decoder.run(None, {name: given[name] for name in self.engine.inputs})
        self.state |= {name.removeprefix("next_"): x for name, x in zip(self.engine.outputs[1:], changed, strict=True)}
        self.position, self.parents = self.position + 1, np.arange(len(previous))
        return np.asarray(log_probs)

    def select(self, hypotheses: Indices, sentences: Indices | None) -> None:
        self.parents = hypotheses
        if sentences is not None:
            self.state |= {name: x[sentences] for name, x in self.state.items() if name.startswith("sentence")}
            self.sentences = len(sentences)

    def top(self, log_probs: Floats, count: int) -> tuple[Floats, Indices]:
        """Return each row's best by repeated argmax, which is faster than partitioning. This overwrites `log_probs`."""
        rows, values, places = np.arange(len(log_probs)), [], []
        for _ in range(count):
            places.append(best := log_probs.argmax(1))
            values.append(log_probs[rows, best])
            log_probs[rows, best] = -np.inf
        return np.stack(values, 1), np.stack(places, 1)

    def from_numpy(self, values: NDArray[Any]) -> NDArray[Any]:
        return values

    to_numpy = from_numpy

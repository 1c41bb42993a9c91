"""Checking a plugin's operation, position scheme or output head before anything is trained with it.

A decoder that sees future tokens gets a very low training loss, wins every search, and then cannot translate.
"""

from typing import Any

import torch
from torch import Tensor

from oodnas.config.settings import ModelSettings
from oodnas.errors import SettingsError
from oodnas.model.architecture import OUTPUT_HEAD, POSITIONS, SHIPPED, Candidates
from oodnas.model.devices import seeded
from oodnas.model.operations import OPERATIONS
from oodnas.model.output_heads import OUTPUT_HEADS
from oodnas.model.positions import POSITION_SCHEMES
from oodnas.model.seq2seq import Seq2Seq
from oodnas.model.tokens import BOS, FIRST_BYTE
from oodnas.plugins import Registry

_TABLES: dict[str, Registry[Any]] = {"decoder": OPERATIONS, POSITIONS: POSITION_SCHEMES, OUTPUT_HEAD: OUTPUT_HEADS}
_CPU = torch.device("cpu")
_VOCABULARY, _SENTENCES, _LENGTH = 32, 2, 12
_TOLERANCE = 1e-3  # the tolerance on a log-probability


def check_plugin_parts(candidates: Candidates, sizes: ModelSettings) -> None:
    """Refuse a plugin's part among `candidates` if it sees future tokens, or decodes differently from how it trains."""
    parts = {(decision.partition(".")[0], name) for decision, names in candidates.items() for name in names}
    for kind, name in sorted(parts):
        if kind in _TABLES and name not in _TABLES[kind].shipped:
            with seeded(0, _CPU), torch.no_grad():
                model = _model_with({"decoder.0" if kind == "decoder" else kind: (name,)}, sizes)
                _check(model, f"The {_TABLES[kind].kind} '{name}'")


def _model_with(part: Candidates, sizes: ModelSettings) -> Seq2Seq:
    sizes = sizes.model_copy(update={"layers": 1, "dropout": 0.0})
    model = Seq2Seq(SHIPPED["transformer"].candidates() | part, sizes, _VOCABULARY)
    for parameter in model.parameters():  # a weight that starts at zero would hide a leak
        parameter.add_(torch.randn_like(parameter), alpha=0.5 * sizes.width**-0.5)
    return model


def _check(model: Seq2Seq, part: str) -> None:
    source, target, other = torch.randint(FIRST_BYTE, _VOCABULARY, (3, _SENTENCES, _LENGTH))
    for training in (True, False):  # a batch norm leaks only in training
        whole = _whole_pass(model.train(training), source, target)
        for known in range(1, _LENGTH - 1):
            changed = _whole_pass(model, source, torch.cat([target[:, :known], other[:, known:]], 1))
            if not torch.allclose(changed[:, : known + 1], whole[:, : known + 1], atol=_TOLERANCE):
                raise SettingsError(
                    f"{part} sees future tokens in the decoder, so a model would learn to copy them. Where "
                    "shape.causal is true, its output at a position must depend only on that one and earlier ones."
                )
    state, previous = model.start(source), torch.full((_SENTENCES,), BOS)
    for position in range(_LENGTH):
        log_probs, state = model.step(previous, state)
        if not torch.allclose(log_probs, whole[:, position], atol=_TOLERANCE):
            raise SettingsError(
                f"{part} decodes differently from how it trains, from target position {position + 1} on. An "
                "operation that looks at earlier positions must carry them in `start` and `step`."
            )
        previous = target[:, position]


def _whole_pass(model: Seq2Seq, source: Tensor, target: Tensor) -> Tensor:
    with seeded(0, _CPU):  # the part may have dropout of its own
        context = model.encode(source)
        return model.log_probs(model.decode(target, context), context)

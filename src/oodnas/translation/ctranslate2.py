"""Exporting a model to CTranslate2.

CTranslate2's layers have fixed slots: self-attention, cross-attention in the decoder, then an FFN. Each of our nodes
takes the next slot of its kind. Skipped slots get zero weights, which add nothing to the residual.
"""

from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from oodnas.errors import SettingsError, require
from oodnas.model.architecture import DEFAULTS
from oodnas.model.node import Node
from oodnas.model.operations import IDENTITY
from oodnas.model.seq2seq import Seq2Seq, Stack
from oodnas.model.tokens import BOS, EOS, NEVER_GENERATED, UNK
from oodnas.translation.model_config import TranslatorConfig
from oodnas.translation.text.vocabularies import SlotVocabulary
from oodnas.translation.translator import BeamTranslator

_SLOTS = {"encoder": ("self_attention", "ffn"), "decoder": ("self_attention", "cross_attention", "ffn")}
_SLOT_OF = {"self_attention": "self_attention", "cross_attention": "cross_attention", "ffn": "ffn", "conv_1": "ffn"}
_POSITIONS = 4096
_USUAL_LENGTH = 25  # tokens
_BANNED_REPEAT = 3  # the n-gram size that CTranslate2 bans, in place of our penalty on repeated bigrams
_CURE = "Export it with --to onnx, or retrain with method=transformer."

Layer = dict[str, Node]  # by slot


def export_ctranslate2(model: Seq2Seq, pieces: list[str], folder: Path, int8: bool = False) -> None:
    """Write the weights and the vocabulary into `folder`, which must exist."""
    if model.settings.norm != "before":
        raise SettingsError("CTranslate2's layers cannot express model.norm=after, in which identity has a norm too.")
    for name in {*model.positions, *model.heads, *model.offer_inputs} - set(DEFAULTS.values()):
        raise SettingsError(f"CTranslate2 has no layer for {name}, which this model uses. {_CURE}")
    encoder, decoder = _lay_out(model.encoder, "encoder"), _lay_out(model.decoder, "decoder")
    require("ctranslate2", "To export to CTranslate2")
    from ctranslate2.specs import TransformerSpec

    spec = TransformerSpec.from_config((len(encoder), len(decoder)), model.settings.heads)
    width, table = model.settings.width, _array(model.embedding)
    for side, stack, layers in ((spec.encoder, model.encoder, encoder), (spec.decoder, model.decoder, decoder)):
        side.position_encodings.encodings = _array(position_table(model, _POSITIONS))
        _set_norm(side.layer_norm, stack.norm)
        for theirs, ours in zip(side.layer, layers, strict=True):
            _set_attention(theirs.self_attention, ours.get("self_attention"), width)
            if side is spec.decoder:
                _set_attention(theirs.attention, ours.get("cross_attention"), width)
            _set_ffn(theirs.ffn, ours.get("ffn"), width)
    spec.encoder.embeddings[0].weight = spec.decoder.embeddings.weight = spec.decoder.projection.weight = table
    spec.register_source_vocabulary(pieces)
    spec.register_target_vocabulary(pieces)
    config = spec.config
    config.unk_token, config.bos_token, config.eos_token = pieces[UNK], pieces[BOS], pieces[EOS]
    config.decoder_start_token, config.add_source_eos, config.layer_norm_epsilon = pieces[BOS], True, 1e-5
    spec.validate()
    spec.optimize("int8" if int8 else None)
    spec.save(str(folder))


def closest_options(translator: BeamTranslator) -> dict[str, Any]:
    """Return keyword arguments for `ctranslate2.Translator.translate_batch`."""
    config, pieces = translator.config, translator.tokenizer.pieces()
    slots = SlotVocabulary(translator.tokenizer, True).tokens.values() if config.slots else ()
    return {
        "beam_size": config.decode.beam,
        # CTranslate2 divides by length ** penalty, and we use 5 + length. This matches the slopes at a usual length.
        "length_penalty": round(config.decode.length_penalty * _USUAL_LENGTH / (5 + _USUAL_LENGTH), 2),
        "no_repeat_ngram_size": _BANNED_REPEAT if config.decode.repeat_penalty else 0,
        "max_decoding_length": config.max_tokens,
        "suppress_sequences": [[pieces[token]] for token in (*NEVER_GENERATED, *slots)],
    }


def what_is_lost(config: TranslatorConfig) -> list[str]:
    losses = {
        "CTranslate2 does not split lines into sentences, protect placeholders, numbers and capitals, or use a "
        "glossary or the model's lexicon. An export to ONNX keeps all that.": True,
        "It has no decode.repeat_penalty. The options ban repeated triples of tokens instead, also where the source "
        "has them.": config.decode.repeat_penalty,
        "It limits a translation's length by a fixed number, not by its source's length.": True,
        "This model expects Moses-tokenised text, and gives it. CTranslate2 will not do that for you.": config.moses,
    }
    return [loss for loss, applies in losses.items() if applies]


def position_table(model: Seq2Seq, length: int) -> Tensor:
    """Return what the model adds to the embeddings at each position: [length, width]."""
    with model.evaluating():
        return model.add_positions(model.embedding.new_zeros(1, length, model.settings.width))[0][0]


def _lay_out(stack: Stack, side: str) -> list[Layer]:
    slots, last = _SLOTS[side], len(_SLOTS[side])
    layers: list[Layer] = []
    for _, node in stack.nodes():
        (name,) = node.operations
        if name == IDENTITY:
            continue
        if name not in _SLOT_OF:
            raise SettingsError(
                f"CTranslate2 has no layer for {name}, which this model's {side} uses. It can run identity, "
                f"{', '.join(_SLOT_OF)}. {_CURE}"
            )
        place = slots.index(_SLOT_OF[name])
        if place <= last:
            layers.append({})
        layers[-1][slots[place]], last = node, place
    return layers


def _array(tensor: Tensor) -> Any:
    return tensor.detach().cpu().float().numpy()


def _set_norm(spec: Any, norm: Any) -> None:
    spec.gamma, spec.beta = _array(norm.weight), _array(norm.bias)


def _set_projections(specs: list[Any], projections: list[Any]) -> None:
    """Copy the weights into `specs`. Each projection is a layer, or a bare matrix."""
    for spec, layer in zip(specs, projections, strict=True):
        if isinstance(layer, Tensor):
            spec.weight = _array(layer)
        else:
            spec.weight, spec.bias = _array(layer.weight), _array(layer.bias)


def _set_attention(spec: Any, node: Node | None, width: int) -> None:
    _set_norm(spec.layer_norm, node.norm if node else nn.LayerNorm(width))
    sizes = (3, 1) if len(spec.linear) == 2 else (1, 2, 1)
    if node is None:
        return _set_projections(spec.linear, [torch.zeros(size * width, width) for size in sizes])
    names = ("query_key_value", "output") if len(sizes) == 2 else ("query", "key_value", "output")
    return _set_projections(spec.linear, [getattr(node.candidates[0], name) for name in names])


def _set_ffn(spec: Any, node: Node | None, width: int) -> None:
    _set_norm(spec.layer_norm, node.norm if node else nn.LayerNorm(width))
    projections: list[Any] = (
        list(node.candidates[0].children()) if node else [torch.zeros(8, width), torch.zeros(width, 8)]
    )
    if len(projections) == 1:  # conv_1 is an FFN whose second projection changes nothing
        projections.append(torch.eye(width))
    _set_projections([spec.linear_0, spec.linear_1], projections)

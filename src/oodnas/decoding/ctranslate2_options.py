"""The options with which CTranslate2 decodes most like us, and what it still does otherwise."""

from typing import Any

from oodnas.decoding.base_translator import BaseTranslator
from oodnas.decoding.model_config import TranslatorConfig
from oodnas.text.vocabulary import SlotVocabulary
from oodnas.tokens import NEVER_GENERATED

OPTIONS_FILE = "decoding.json"
_USUAL_LENGTH = 25  # tokens
_BANNED_REPEAT = 3  # tokens in a row, where we charge for each pair


def closest_options(translator: BaseTranslator) -> dict[str, Any]:
    """Return keyword arguments for `ctranslate2.Translator.translate_batch`."""
    config, pieces = translator.config, translator.tokenizer.pieces()
    slots = SlotVocabulary(translator.tokenizer, True).tokens.values() if config.slots else ()
    return {
        "beam_size": config.decode.beam,
        # It divides by length ** penalty, where we take 5 + length. At a usual length, this gives the same slope.
        "length_penalty": round(config.decode.length_penalty * _USUAL_LENGTH / (5 + _USUAL_LENGTH), 2),
        "no_repeat_ngram_size": _BANNED_REPEAT if config.decode.repeat_penalty else 0,
        "max_decoding_length": config.max_tokens,
        "suppress_sequences": [[pieces[token]] for token in (*NEVER_GENERATED, *slots)],
    }


def what_is_lost(config: TranslatorConfig) -> list[str]:
    losses = {
        "CTranslate2 does not split lines into sentences, protect placeholders, numbers and capitals, or use a "
        "glossary. An export to ONNX keeps all that.": True,
        "It has no decode.repeat_penalty. The options ban repeated triples of tokens instead, also where the source "
        "has them.": config.decode.repeat_penalty,
        "It limits a translation's length by a fixed number, not by its source's length.": True,
        "This model expects Moses-tokenised text, and gives it. CTranslate2 will not do that for you.": config.moses,
    }
    return [loss for loss, applies in losses.items() if applies]

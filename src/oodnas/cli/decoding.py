"""The flags that `translate` and `evaluate` share."""

from argparse import Namespace

from oodnas.decoding.base_translator import BaseTranslator, Options
from oodnas.decoding.loading import load_translator
from oodnas.text.glossary import Glossary


def translator_and_options(flags: Namespace) -> tuple[BaseTranslator, Options]:
    translator = load_translator(flags.model, flags.device)
    options = Options(
        beam=flags.beam,
        batch_size=flags.batch_size,
        length_penalty=flags.length_penalty,
        repeat_penalty=flags.repeat_penalty,
        split=flags.split,
        protect=flags.protect,
        glossary=None if flags.glossary is None else Glossary.read(flags.glossary, translator.languages),
    )
    translator.decode_settings(options)  # so that a bad value is refused before any input is awaited
    return translator, options

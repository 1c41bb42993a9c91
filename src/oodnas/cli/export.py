"""`oodnas export`: a model for another inference engine."""

from argparse import Namespace
from pathlib import Path

from oodnas.data.tokenizer import FILE_NAME
from oodnas.decoding.export import export_ctranslate2
from oodnas.decoding.translator import Translator
from oodnas.progress import log


def main(options: Namespace) -> None:
    translator = Translator.load(options.model, "cpu")
    folder = Path(options.out or f"{Path(options.model).expanduser().resolve()}-{options.to}").expanduser()
    tokenizer = translator.tokenizer
    export_ctranslate2(translator.model, tokenizer.pieces(), folder, {FILE_NAME: tokenizer.model})
    if translator.config.moses:
        log.warning("This model expects Moses-tokenised text, and gives it. CTranslate2 will not do that for you.")
    if translator.config.decode.repeat_penalty:
        log.warning("CTranslate2 has no decode.repeat_penalty, so it may loop where oodnas does not.")
    print(f"The model and its {FILE_NAME} are in {folder}")

"""`oodnas export`: convert a model for another inference engine."""

from argparse import Namespace
from pathlib import Path

from oodnas.data.tokenizer import FILE_NAME
from oodnas.errors import StorageError
from oodnas.progress import log
from oodnas.storage.files import replacing, write_json, write_text
from oodnas.storage.interrupts import stopping_on_signals
from oodnas.translation.ctranslate2 import closest_options, export_ctranslate2, what_is_lost
from oodnas.translation.loading import locate
from oodnas.translation.model_card import CARD_FILE, read_card
from oodnas.translation.model_config import OPTIONS_FILE
from oodnas.translation.onnx_export import export_onnx
from oodnas.translation.torch_translator import Translator


def main(flags: Namespace) -> None:
    origin = locate(flags.model)
    translator = Translator.load(origin, "cpu")
    named = Path(flags.model).expanduser()
    beside = named.resolve() if named.exists() else named.name  # a hub model is exported to the working folder
    folder = Path(flags.out or f"{beside}-{flags.to}{'-int8' * flags.int8}").expanduser()
    if folder.exists():
        raise StorageError(f"{folder} already exists. Remove it, or choose another with --out.")
    weights = "int8" if flags.int8 else "fp32"
    card = f"{read_card(origin) or translator.card()}\n## This export\n\nThe scores above are the original model's. "
    with stopping_on_signals(), replacing(folder) as draft:
        draft.mkdir()
        if flags.to == "onnx":
            export_onnx(translator, draft, flags.int8)
            card += f"This is it in ONNX, in {weights}. It needs onnxruntime.\n"
            losses, use = [], "Give that folder to oodnas translate, oodnas evaluate or oodnas.load."
        else:
            export_ctranslate2(translator.model, translator.tokenizer.pieces(), draft, flags.int8)
            (draft / FILE_NAME).write_bytes(translator.tokenizer.model)
            write_json(draft / OPTIONS_FILE, closest_options(translator))
            use = f"Load it with ctranslate2.Translator, and give translate_batch the options in {OPTIONS_FILE}."
            card += f"This is it for CTranslate2, in {weights}. {use}\n\n"
            losses = what_is_lost(translator.config)
            losses += ["It lacks the corrections that the model has learned."] if translator.corrections else []
        write_text(draft / CARD_FILE, card + "".join(f"- {loss}\n" for loss in losses))
    for loss in losses:
        log.warning("%s", loss)
    print(f"The model is in {folder}. {use}")

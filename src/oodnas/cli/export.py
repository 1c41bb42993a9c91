"""`oodnas export`: convert a model for another inference engine."""

from argparse import Namespace
from pathlib import Path

from oodnas.data.tokenizer import FILE_NAME
from oodnas.errors import StorageError
from oodnas.progress import log
from oodnas.storage.files import replacing, to_json, write_text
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
    with stopping_on_signals():
        if flags.to == "onnx":
            _to_onnx(translator, folder, flags.int8, f"{card}This is it in ONNX, in {weights}. It needs onnxruntime.\n")
        else:
            _to_ctranslate2(translator, folder, flags.int8, f"{card}This is it for CTranslate2, in {weights}. ")


def _to_onnx(translator: Translator, folder: Path, int8: bool, card: str) -> None:
    with replacing(folder) as draft:
        draft.mkdir()
        export_onnx(translator, draft, int8)
        write_text(draft / CARD_FILE, card)
    print(f"The model is in {folder}. Give that folder to oodnas translate, oodnas evaluate or oodnas.load.")


def _to_ctranslate2(translator: Translator, folder: Path, int8: bool, card: str) -> None:
    losses, tokenizer = what_is_lost(translator.config), translator.tokenizer
    card += f"Load it with `ctranslate2.Translator`, and give `translate_batch` the options in `{OPTIONS_FILE}`.\n\n"
    files = {
        FILE_NAME: tokenizer.model,
        OPTIONS_FILE: f"{to_json(closest_options(translator), indent=2)}\n".encode(),
        CARD_FILE: (card + "".join(f"- {loss}\n" for loss in losses)).encode(),
    }
    export_ctranslate2(translator.model, tokenizer.pieces(), folder, files, int8)
    for loss in losses:
        log.warning("%s", loss)
    print(f"The model and its {FILE_NAME} are in {folder}. Give translate_batch the options in {OPTIONS_FILE}.")

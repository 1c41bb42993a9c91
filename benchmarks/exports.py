"""What an export loses: a model's chrF++ on a test, through each engine."""

import argparse
import json
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

import ctranslate2
import sentencepiece

import oodnas
from oodnas.cli.main import main as command
from oodnas.config.settings import Source
from oodnas.corpora.sources import open_source
from oodnas.report.tables import text_table
from oodnas.translation.scores import score


def through_ctranslate2(folder: Path, sources: list[str], with_options: bool) -> list[str]:
    pieces = sentencepiece.SentencePieceProcessor(str(folder / "tokenizer.model"))
    options = json.loads((folder / "decoding.json").read_text()) if with_options else {}
    translator = ctranslate2.Translator(str(folder))
    results = translator.translate_batch(pieces.encode(sources, out_type=str), max_batch_size=64, **options)
    return [pieces.decode(result.hypotheses[0]) for result in results]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("corpus")
    parser.add_argument("--lines", type=int, default=1000, help="the first so many")
    parser.add_argument("--ctranslate2", action="store_true", help="it too, if it can run the model")
    options = parser.parse_args()
    model = oodnas.load(options.model, "cpu")
    corpus = open_source(Source.from_argument(options.corpus), model.config.src, model.config.tgt)
    pairs = list(islice(corpus.pairs(), options.lines))
    sources = [source for source, _ in pairs]
    found = {"torch": model.translate(sources)}
    with TemporaryDirectory() as place:
        for name, flags in (("ONNX", []), ("ONNX, int8", ["--int8"])):
            command(["export", options.model, "--to", "onnx", *flags, "--out", f"{place}/{name}"])
            found[name] = oodnas.load(Path(place, name)).translate(sources)
        if options.ctranslate2:
            command(["export", options.model, "--to", "ctranslate2", "--out", f"{place}/ct2"])
            for name, with_options in (("CTranslate2", True), ("CTranslate2, its own defaults", False)):
                found[name] = through_ctranslate2(Path(place, "ct2"), sources, with_options)
    rows = [
        [name, f"{score(lines, pairs, model.config.tgt)['chrf']:.2f}", sum(map(str.__eq__, lines, found["torch"]))]
        for name, lines in found.items()
    ]
    print(text_table(rows, ["Engine", "chrF++", f"Of {len(pairs)} lines, as in torch"]))


if __name__ == "__main__":
    main()

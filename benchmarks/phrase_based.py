"""Scores SIL's phrase-based Thot from English, untuned. Run it where `sil-machine[thot]` and `sacrebleu` are installed.

A later run reuses the model and the translations in --out, so only the first run's CPU time covers all the work.
"""

import argparse
import json
import re
import shelve
import time
from importlib.resources import files
from pathlib import Path
from unittest.mock import patch

from machine.corpora import DictionaryTextCorpus, MemoryText, TextRow
from machine.tokenization import LatinWordDetokenizer, LatinWordTokenizer
from machine.translation import UnigramTruecaser
from machine.translation.thot import ThotSmtModel, ThotSmtModelTrainer, ThotSmtParameters
from sacrebleu import BLEU, CHRF

# SIL's tokeniser splits "%s", and its detokeniser joins a dash or "&" to the word before. Both leave letters alone.
MARKS, LETTER = re.compile(r"%(?=\w)|(?<!\S)[-–—&](?!\S)"), "ǂ"


def read(prefix: Path, language: str) -> list[str]:
    return Path(f"{prefix}.{language}").read_bytes().decode("utf-8-sig").removesuffix("\n").split("\n")


def tokenise(line: str) -> list[str]:
    line = MARKS.sub(lambda mark: f"{LETTER}{ord(mark[0]):04}", line)
    return list(LatinWordTokenizer(treat_apostrophe_as_single_quote=True).tokenize(line))


def restore(words: list[str], source: list[str], truecaser: UnigramTruecaser) -> str:
    """Truecase and detokenise. A word that the truecaser does not know keeps the source's case."""
    copied = {word.lower(): word for word in source}
    text = LatinWordDetokenizer().detokenize(truecaser.truecase([copied.get(word, word) for word in words]))
    text = re.sub(r"\b([nN]) (['’])", r"\1\2", text).replace("_ ", " _").strip()  # Igbo's "n'ala", a menu's "_Open"
    text = re.sub(r"(?<=\w\w[.!?] )\w", lambda letter: letter[0].upper(), text)
    if next((letter for letter in "".join(source) if letter.isalnum()), "").isupper():
        text = re.sub(r"[^\W_]", lambda letter: letter[0].upper(), text, count=1)
    return re.sub(LETTER + r"(\d{4})", lambda code: chr(int(code[1])), text)


def trained(pairs: list[tuple[list[str], list[str]]], folder: Path) -> ThotSmtModel:
    parameters = ThotSmtParameters.load(str(files("machine") / "jobs/thot/thot-new-model/smt.cfg"))
    parameters.model_weights = [1.0] * 7 + [0.0]  # where the tuner starts; better in validation chrF++ than the file's
    parameters.translation_model_filename_prefix = str(folder / "tm/src_trg")
    parameters.language_model_filename_prefix = str(folder / "lm/trg.lm")
    if not (folder / "tm").exists():
        source, target = (
            DictionaryTextCorpus(MemoryText("train", [TextRow("train", i, words) for i, words in enumerate(side)]))
            for side in zip(*pairs, strict=True)
        )
        # With no pairs held out, the trainer learns from all of them and tunes nothing.
        with (
            patch("machine.corpora.parallel_text_corpus.get_split_indices", return_value=set()),
            ThotSmtModelTrainer("hmm", source.align_rows(target).lowercase(), parameters) as trainer,
        ):
            trainer.train()
            trainer.save()
    return ThotSmtModel("hmm", parameters, lowercase_source=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tgt", help="the target language: each corpus is PREFIX.en and PREFIX.TGT")
    parser.add_argument("train", type=Path)
    parser.add_argument("tests", type=Path, nargs="+")
    parser.add_argument("--lines", type=int, help="score only this many evenly spaced lines of each test")
    parser.add_argument("--out", type=Path, default=Path("build/phrase_based"))
    options = parser.parse_args()
    folder = options.out / f"{options.train.name}.{options.tgt}"
    folder.mkdir(parents=True, exist_ok=True)
    pairs = list(zip(*(map(tokenise, read(options.train, side)) for side in ("en", options.tgt)), strict=True))
    truecaser, scores = UnigramTruecaser(), {}
    for _, target in pairs:
        truecaser.train_segment(target)
    with trained(pairs, folder) as model, shelve.open(str(folder / "decoded")) as decoded:
        for test in options.tests:
            rows = list(zip(read(test, "en"), read(test, options.tgt), strict=True))
            count = options.lines or len(rows)
            sources, references = zip(*rows[:: len(rows) // count or 1][:count], strict=True)
            for line in sources:
                if line not in decoded:
                    decoded[line] = list(model.translate(tokenise(line)).target_tokens)
            texts = [restore(decoded[line], tokenise(line), truecaser) for line in sources]
            (folder / f"{test.name}.{options.tgt}").write_text("\n".join(texts) + "\n", encoding="utf-8")
            scores[test.name] = {
                "lines": len(texts),
                "chrf++": round(CHRF(word_order=2).corpus_score(texts, [references]).score, 2),
                "bleu": round(BLEU().corpus_score(texts, [references]).score, 2),
                "length_ratio": round(sum(map(len, texts)) / sum(map(len, references)), 3),
            }
    print(json.dumps({**scores, "cpu_seconds": round(time.process_time())}))


if __name__ == "__main__":
    main()

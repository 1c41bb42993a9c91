"""How well confidence ranks sentences, and what a model gains from 300 corrections, learned or fine-tuned."""

import argparse
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from sacrebleu.metrics.chrf import CHRF
from scipy.stats import spearmanr

import oodnas
from oodnas.cli.api import read_corpus
from oodnas.corpora.text import Pair
from oodnas.pipeline.learn import chrf_of, evenly
from oodnas.storage.run_folder import write_pairs
from oodnas.translation.translator import BaseTranslator

CORRECTIONS, LINES = 300, 500


def sample(corpus: str, model: BaseTranslator, count: int) -> list[Pair]:
    return evenly(read_corpus(corpus, model.languages), count)


def rank(model: BaseTranslator, corpus: str) -> None:
    sources, references = zip(*sample(corpus, model, LINES), strict=True)
    found, metric = model.translate_with_doubts(sources), CHRF(word_order=2)
    chrf = [metric.sentence_score(one.text, [own]).score for one, own in zip(found, references, strict=True)]
    by = {key: spearmanr([getattr(one, key) for one in found], chrf).statistic for key in ("confidence", "score")}
    print(f"{corpus}: Spearman with chrF++ is {by['confidence']:.2f} for confidence, {by['score']:.2f} for the score")


def adapt(run: str, model: BaseTranslator, corpus: str, tests: list[str], place: Path) -> None:
    pairs, (src, tgt) = sample(corpus, model, CORRECTIONS), model.languages
    fixes, started = dict(pairs), time.process_time()
    oodnas.load(run, "cpu")
    loading = time.process_time() - started
    learned = oodnas.load(oodnas.learn(run, pairs, place / "learned", device="cpu"), "cpu")
    seconds = time.process_time() - started - 3 * loading  # the load above, that of `learn`, and the one after it
    exact = sum(map(str.__eq__, learned.translate(fixes), fixes.values()))
    print(f"learn: {seconds:.1f} CPU-seconds after loading; {exact} of {len(fixes)} different sources come back")
    write_pairs(place / "pairs.tsv", [(src, tgt), *pairs])
    data = ("data=files", f"data.src={src}", f"data.tgt={tgt}", f"data.train={place / 'pairs.tsv'}")
    tuned = oodnas.run(*data, f"init_from={run}", "until=train", f"out={place / 'tuned'}").translator("cpu")
    for test in tests:
        others = [pair for pair in sample(test, model, LINES) if pair[0] not in fixes]
        scores = [chrf_of(one, others) for one in (model, learned, tuned)]
        print(
            "{}, {} lines: chrF++ {:.2f} before, {:.2f} learned, {:.2f} fine-tuned".format(test, len(others), *scores)
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run")
    parser.add_argument("tests", nargs="+", metavar="CORPUS")
    parser.add_argument("--corrections", metavar="CORPUS", help="learn from this; without it, confidence is measured")
    options = parser.parse_args()
    model = oodnas.load(options.run, "cpu")
    if not options.corrections:
        for test in options.tests:
            rank(model, test)
        return
    with TemporaryDirectory() as place:
        adapt(options.run, model, options.corrections, options.tests, Path(place))


if __name__ == "__main__":
    main()

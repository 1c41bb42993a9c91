"""`oodnas evaluate`: score a stored model on any parallel text."""

import json
from argparse import Namespace

from oodnas.data.preview import announce
from oodnas.data.sources import open_source
from oodnas.decoding.translator import BATCH_SIZE, Translator
from oodnas.evaluation.evaluate import translate_and_score
from oodnas.report.terminal import score_table
from oodnas.runs.folder import RESULTS_FORMAT
from oodnas.settings import Source


def main(options: Namespace) -> None:
    translator = Translator.load(options.model, options.device)
    src, tgt = translator.config.src, translator.config.tgt
    keys = {key: getattr(options, key) for key in ("encoding", "src_column", "tgt_column")}
    corpora = {}
    for name in options.corpora:
        corpus = open_source(Source.from_argument(name, **keys), src, tgt)
        announce(corpus, (src, tgt))
        corpora[name] = list(corpus.pairs())
    decoding = {"beam": options.beam, "batch_size": options.batch_size or BATCH_SIZE}
    tests = {name: translate_and_score(translator, pairs, name, **decoding)[1] for name, pairs in corpora.items()}
    print(json.dumps({"format": RESULTS_FORMAT, "tests": tests}, indent=2) if options.json else score_table(tests))

"""`oodnas evaluate`: score a stored model on any parallel text."""

import json
from argparse import Namespace

from oodnas.cli.decoding import translator_and_options
from oodnas.data.preview import announce
from oodnas.data.sources import open_source
from oodnas.evaluation.evaluate import translate_and_score
from oodnas.evaluation.usability import usability_warnings
from oodnas.progress import log
from oodnas.report.terminal import score_table
from oodnas.runs.folder import RESULTS_FORMAT
from oodnas.settings import Source


def main(options: Namespace) -> None:
    translator, decoding = translator_and_options(options)
    src, tgt = translator.config.src, translator.config.tgt
    keys = {key: getattr(options, key) for key in ("encoding", "src_column", "tgt_column")}
    corpora = {}
    for name in options.corpora:
        corpus = open_source(Source.from_argument(name, **keys), src, tgt)
        announce(corpus, (src, tgt), refuse_swapped=True)
        corpora[name] = list(corpus.pairs())
    tests = {name: translate_and_score(translator, pairs, name, **decoding)[1] for name, pairs in corpora.items()}
    print(json.dumps({"format": RESULTS_FORMAT, "tests": tests}, indent=2) if options.json else score_table(tests))
    for warning in usability_warnings({"tests": tests}):
        log.warning("%s", warning)

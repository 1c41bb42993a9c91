"""`oodnas evaluate`: score a stored model on any parallel text."""

import json
from argparse import Namespace

from oodnas.cli.api import read_corpus
from oodnas.cli.translate import translator_and_options
from oodnas.progress import log
from oodnas.report.terminal import score_table
from oodnas.storage.run_folder import RESULTS_FORMAT
from oodnas.translation.scores import translate_and_score, usability_warnings


def main(options: Namespace) -> None:
    translator, decoding = translator_and_options(options)
    keys = {key: getattr(options, key) for key in ("encoding", "src_column", "tgt_column")}
    corpora = {name: read_corpus(name, translator.languages, **keys) for name in options.corpora}
    tests = {name: translate_and_score(translator, pairs, name, **decoding)[1] for name, pairs in corpora.items()}
    print(json.dumps({"format": RESULTS_FORMAT, "tests": tests}, indent=2) if options.json else score_table(tests))
    for warning in usability_warnings({"tests": tests}):
        log.warning("%s", warning)

"""`oodnas inspect`: what a corpus holds, as a run would read it."""

import json
import sys
from argparse import Namespace

from oodnas.data.cleaning import Survey
from oodnas.data.corpus import Corpus
from oodnas.data.doubts import untranslated_warning
from oodnas.data.messages import excerpt
from oodnas.data.preview import announce
from oodnas.data.profile import Profile, profile
from oodnas.data.sources import open_source
from oodnas.errors import SettingsError
from oodnas.progress import log
from oodnas.report.tables import text_table
from oodnas.settings import Source


def main(options: Namespace) -> None:
    if options.src == options.tgt:
        raise SettingsError(f"--src and --tgt are both '{options.src}'. Give each side its own code.")

    def opened(name: str) -> Corpus:
        keys = {key: getattr(options, key) for key in ("encoding", "original_only", "src_column", "tgt_column")}
        corpus = open_source(Source.from_argument(name, **keys), options.src, options.tgt)
        announce(corpus, (options.src, options.tgt))
        return corpus

    corpora = [opened(name) for name in options.corpora]
    if options.pairs:
        for corpus in corpora:
            lines = (json.dumps(pair, ensure_ascii=False) + "\n" for pair in corpus.pairs())
            sys.stdout.buffer.writelines(line.encode() for line in lines)
    else:
        print(_summaries(corpora, opened(options.train) if options.train else None, (options.src, options.tgt)))


def _summaries(corpora: list[Corpus], training: Corpus | None, languages: tuple[str, str]) -> str:
    from oodnas.composition import compose_settings  # for the cleaning rules' defaults

    rules = compose_settings(["data=toy"]).data
    known = (profile(training, count_words=True), Survey([training], rules.max_tokens)) if training else None
    summaries = []
    for corpus in corpora:
        found, survey = profile(corpus, count_words=bool(known)), Survey([corpus], rules.max_tokens)
        lines = [f"{corpus.label}: {found.pairs:,} pairs", "", _length_table(found, languages), ""]
        if training and known:
            unseen = [f"{found.unseen_share(known[0], side):.1%} of {languages[side]} words" for side in (0, 1)]
            shared = known[1].count_shared(survey.sources())
            lines += [f"Unseen in {training.label}: {' and '.join(unseen)}", f"Sources that occur there: {shared:,}"]
        survey.clean(rules.clean)
        if warning := untranslated_warning(survey.dropped["copies"], found.pairs):
            log.warning("%s: %s", corpus.label, warning)
        dropped = ", ".join(f"{rule} {count:,}" for rule, count in survey.dropped.items() if count)
        lines.append(f"As training data, cleaning would keep {len(survey):,} and drop: {dropped or 'none'}")
        for pair in found.samples:
            lines += [
                "",
                *(f"  {language}  {excerpt(text, 500)}" for language, text in zip(languages, pair, strict=True)),
            ]
        summaries.append("\n".join(lines))
    return "\n\n".join(summaries)


def _length_table(found: Profile, languages: tuple[str, str]) -> str:
    rows = [[language, *found.length_quantiles(side, [0, 0.5, 0.95, 1])] for side, language in enumerate(languages)]
    return text_table(rows, ["Words", "Fewest", "Median", "95%", "Most"])

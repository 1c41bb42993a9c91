"""`oodnas inspect`: summarise a corpus, read in the same way as a run would read it."""

import json
import random
import sys
from argparse import Namespace
from collections import Counter
from dataclasses import dataclass, field
from tempfile import TemporaryFile

import numpy as np
import regex

from oodnas.config.settings import Source
from oodnas.corpora.checks import announce, untranslated_warning
from oodnas.corpora.cleaning import Survey, describe_dropped
from oodnas.corpora.corpus import Corpus
from oodnas.corpora.mined import clean, warn_if_unrelated
from oodnas.corpora.sources import open_source
from oodnas.corpora.text import Pair, excerpt
from oodnas.errors import SettingsError
from oodnas.progress import log
from oodnas.report.tables import text_table

_SAMPLES = 3
_WORD = regex.compile(r"[\p{L}\p{M}]+")  # tone marks belong to their words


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
    from oodnas.config.request import compose_settings

    rules = compose_settings(["data=toy"]).data
    known = (profile(training, count_words=True), Survey([training], rules.max_tokens)) if training else None
    summaries = []
    for corpus in corpora:
        found = profile(corpus, count_words=bool(known))
        with TemporaryFile() as spool:
            clean(survey := Survey([corpus], rules.max_tokens, spool), rules.clean)
            examples = survey.examples()
        warn_if_unrelated(corpus, rules.clean, rules.max_tokens)
        lines = [f"{corpus.label}: {found.pairs:,} pairs", "", _length_table(found, languages), ""]
        if training and known:
            unseen = [f"{found.unseen_share(known[0], side):.1%} of {languages[side]} words" for side in (0, 1)]
            shared = known[1].count_shared(survey.sources(), survey.facts["target"])
            lines += [
                f"Unseen in {training.label}: {' and '.join(unseen)}",
                f"Pairs with a side that occurs there: {shared:,}",
            ]
        if warning := untranslated_warning(survey.dropped["copies"], found.pairs):
            log.warning("%s: %s", corpus.label, warning)
        dropped = ", ".join(f"{rule} {count:,}" for rule, count in survey.dropped.items() if count)
        lines.append(f"As training data, cleaning would keep {len(survey):,} and drop: {dropped or 'none'}")
        lines += describe_dropped(survey.dropped, examples)
        for pair in found.samples:
            sides = zip(languages, pair, strict=True)
            lines += ["", *(f"  {language}  {excerpt(text, 500)}" for language, text in sides)]
        summaries.append("\n".join(lines))
    return "\n\n".join(summaries)


@dataclass
class Profile:
    pairs: int = 0
    lengths: tuple[Counter[int], Counter[int]] = field(default_factory=lambda: (Counter(), Counter()))  # in words
    words: tuple[Counter[str], Counter[str]] = field(default_factory=lambda: (Counter(), Counter()))
    samples: list[Pair] = field(default_factory=list)

    def length_quantiles(self, side: int, shares: list[float]) -> list[int]:
        lengths, counts = zip(*sorted(self.lengths[side].items()), strict=True)
        return [lengths[index] for index in np.searchsorted(np.cumsum(counts), np.multiply(shares, self.pairs))]

    def unseen_share(self, training: "Profile", side: int) -> float:
        """Return the share of this side's word tokens that never occur in `training`, ignoring case."""
        words, known = self.words[side], training.words[side]
        return sum(count for word, count in words.items() if word not in known) / max(words.total(), 1)


def profile(corpus: Corpus, count_words: bool) -> Profile:
    found, rng = Profile(), random.Random(0)
    for pair in corpus.pairs(on_empty=lambda _: None):  # the survey counts those
        found.pairs += 1
        for side, text in enumerate(pair):
            found.lengths[side][len(text.split())] += 1
            if count_words:
                found.words[side].update(_WORD.findall(text.casefold()))
        if len(found.samples) < _SAMPLES:
            found.samples.append(pair)
        elif (place := rng.randrange(found.pairs)) < _SAMPLES:
            found.samples[place] = pair
    return found


def _length_table(found: Profile, languages: tuple[str, str]) -> str:
    rows = [[language, *found.length_quantiles(side, [0, 0.5, 0.95, 1])] for side, language in enumerate(languages)]
    return text_table(rows, ["Words", "Fewest", "Median", "95%", "Most"])

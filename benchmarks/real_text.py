"""What text handling gains and costs: a model's chrF++ on a test that is rewritten as people write."""

import argparse
import random
from itertools import islice

from sacrebleu.metrics import CHRF

import oodnas
from oodnas.config.settings import Source
from oodnas.corpora.sources import open_source
from oodnas.report.tables import text_table

SPANS = ("https://example.org/a?id=42", "anna@example.org", "%s", "{name}", "<br/>", "😀", "東京", "4,817")
TOGETHER = 4  # sentences on a line


def joined(lines: list[str]) -> list[str]:
    return [" ".join(lines[start : start + TOGETHER]) for start in range(0, len(lines), TOGETHER)]


def with_spans(lines: list[str]) -> list[tuple[str, str]]:
    """Return each line with a span in place of one of its words, and that span."""
    rng, changed = random.Random(0), []
    for words in map(str.split, lines):
        words[rng.randrange(len(words))] = span = rng.choice(SPANS)
        changed.append((" ".join(words), span))
    return changed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("corpus")
    parser.add_argument("--lines", type=int, default=400, help="the first so many")
    options = parser.parse_args()
    model = oodnas.load(options.model)
    corpus = open_source(Source.from_argument(options.corpus), model.config.src, model.config.tgt)
    sources, references = map(list, zip(*islice(corpus.pairs(), options.lines), strict=True))
    cased, uncased = (CHRF(word_order=2, lowercase=lowercase).corpus_score for lowercase in (False, True))
    spanned, columns = with_spans(sources[:100]), []
    for handled in (False, True):
        plain, together, capitals, spans = (
            model.translate(lines, split=handled, protect=handled)
            for lines in (sources, joined(sources), map(str.upper, sources), [line for line, _ in spanned])
        )
        columns.append(
            {
                "plain sentences": cased(plain, [references]).score,
                "the same, scored four at a time": cased(joined(plain), [joined(references)]).score,
                "four to a line": cased(together, [joined(references)]).score,
                "plain sentences, uncased": uncased(plain, [references]).score,
                "capitals, uncased": uncased(capitals, [references]).score,
                "of 100 spans, kept once": sum(t.count(span) == 1 for t, (_, span) in zip(spans, spanned, strict=True)),
                "U+FFFD": "".join(plain + together + capitals + spans).count("\ufffd"),
            }
        )
    rows = [[name, *(round(column[name], 1) for column in columns)] for name in columns[0]]
    print(text_table(rows, ["Source", "Without handling", "With"]))


if __name__ == "__main__":
    main()

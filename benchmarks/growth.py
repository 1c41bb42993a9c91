"""How a glossary's time grows with its terms, and near-copy cleaning's with the pairs. The text is invented."""

import random
import time
from collections.abc import Callable

from oodnas.config.request import compose_settings
from oodnas.corpora.cleaning import Survey, hashes_of
from oodnas.corpora.corpus import Corpus
from oodnas.translation.text.glossary import Glossary


def _seconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def main() -> None:
    rng = random.Random(0)
    words = ["".join(rng.choices("abcdefghijklmnopqrstué", k=rng.randint(3, 9))) for _ in range(200_000)]
    lines = [" ".join(rng.choices(words, k=20)).capitalize() + "." for _ in range(2000)]
    for count in (2000, 20_000):
        glossary = Glossary({" ".join(rng.choices(words, k=rng.randint(1, 3))): "x" for _ in range(count)})
        seconds = min(_seconds(lambda own=glossary: [list(own.find(line)) for line in lines]) for _ in range(3))
        print(f"{count:,} terms: {1e6 * seconds / len(lines):.0f} microseconds a line")

    settings = compose_settings(["data=toy"]).data
    for count in (100_000, 1_000_000):

        def clean(count: int = count) -> None:
            pairs = ((f"{lines[row % len(lines)]} {row}", lines[-row % len(lines)]) for row in range(count))
            survey = Survey([Corpus("invented", lambda: pairs, list)], settings.max_tokens)
            survey.clean(settings.clean)
            survey.drop("overlap", survey.sources_among(hashes_of(f"{lines[row].upper()}{row}" for row in range(1000))))
            assert survey.dropped["overlap"] == 1000

        print(f"{count:,} pairs: read and cleaned in {_seconds(clean):.1f} s")


if __name__ == "__main__":
    main()

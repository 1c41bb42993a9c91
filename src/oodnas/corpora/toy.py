"""A small generated language pair, for tests and for machines with no network.

The source says "adjective noun verb adjective noun". The target has its own words, puts adjectives after
their nouns and the verb last. Other domains favour the words that are rare in training, and more adjectives.
"""

import random
from collections.abc import Iterator
from itertools import product

from oodnas.config.settings import Source
from oodnas.corpora.corpus import Corpus
from oodnas.corpora.text import Pair

_WORDS_PER_CLASS = 16
# By domain: the exponent of word frequency over rank, and the most adjectives before a noun.
_DOMAINS = {"home": (-1.0, 1), "nearby": (0.0, 2), "abroad": (1.0, 2)}


def toy_corpus(source: Source) -> Corpus:
    domain, count = str(source.toy), source.pairs or 1000
    return Corpus(
        f"toy ({domain})", lambda: _generate(domain, count), lambda: ["toy", domain, count], is_generated=True
    )


def _generate(domain: str, count: int) -> Iterator[Pair]:
    exponent, most_adjectives = _DOMAINS[domain]
    frequencies = [rank**exponent for rank in range(1, _WORDS_PER_CLASS + 1)]
    adjectives, nouns, verbs = _lexicon()
    rng = random.Random(domain)
    for _ in range(count):
        subject, thing = rng.choices(nouns, frequencies, k=2)
        (verb,) = rng.choices(verbs, frequencies)
        first, second = (rng.choices(adjectives, frequencies, k=rng.randint(0, most_adjectives)) for _ in range(2))
        source = [*first, subject, verb, *second, thing]
        target = [subject, *first, thing, *second, verb]
        yield " ".join(word for word, _ in source) + " .", " ".join(word for _, word in target) + " ."


def _lexicon() -> list[list[Pair]]:
    """Adjectives, nouns and verbs, each with its translation."""
    rng = random.Random(0)
    source, target = (
        rng.sample(["".join(letters) for letters in product(consonants, vowels, repeat=2)], 3 * _WORDS_PER_CLASS)
        for consonants, vowels in (("bdgklm", "aei"), ("nprstv", "ouy"))
    )
    words = list(zip(source, target, strict=True))
    return [words[start::3] for start in range(3)]

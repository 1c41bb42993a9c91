"""How much training text there is, before any of it is cleaned."""

from itertools import chain, islice

from oodnas.data.prepare import TRAIN, open_corpus
from oodnas.data.sources import is_available
from oodnas.settings import DataSettings


def measure_corpora(settings: DataSettings, most_pairs: int) -> tuple[int, int]:
    """Return the pairs, up to `most_pairs`, and the bytes of their two sides. Bytes compare across scripts."""
    corpora = (open_corpus(settings, source, TRAIN) for source in settings.train if is_available(source))
    pairs = size = 0
    for source, target in islice(chain.from_iterable(corpus.raw_pairs() for corpus in corpora), most_pairs):
        pairs, size = pairs + 1, size + len((source + target).encode(errors="replace"))
    return pairs, size

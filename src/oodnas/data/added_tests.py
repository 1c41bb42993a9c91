"""Tests that join a run after its training corpus was prepared, and so could not be cleaned out of it."""

from dataclasses import replace

import numpy as np

from oodnas.data.corpus import Corpus
from oodnas.data.prepare import read_sets
from oodnas.data.prepared import PreparedData
from oodnas.data.text import Pair
from oodnas.storage.files import fingerprint


def with_added_tests(
    data: PreparedData, corpora: dict[str, Corpus], learns_from_ood_valid: bool = False
) -> PreparedData:
    """Return `data` with these tests too. Its summary says how many of their sources the run has learned from."""
    tests, lines, empty, repeats = read_sets(corpora)
    also_seen = {source for source, _ in data.ood_valid} if learns_from_ood_valid else set()
    counts = {name: _count_seen(data, pairs, also_seen) for name, pairs in tests.items()}
    overlap = {name: {"found": count, "left": count} for name, count in counts.items()}
    added = {"overlap": overlap, "empty": empty, "repeats": repeats}
    return replace(
        data,
        tests=data.tests | tests,
        test_lines=data.test_lines | lines,
        summary=data.summary | {key: data.summary[key] | values for key, values in added.items()},
        fingerprints=data.fingerprints | {f"tests.{name}": fingerprint(pairs) for name, pairs in tests.items()},
    )


def _count_seen(data: PreparedData, pairs: list[Pair], also_seen: set[str]) -> int:
    """The training text is kept only as token ids, so the sources are compared as those."""
    sources, training = [source for source, _ in pairs], data.train.source
    keys = [np.array(ids, training.tokens.dtype).tobytes() for ids in data.tokenizer.encode(sources)]
    tokens, unseen = np.asarray(training.tokens), set(keys)
    for start, end in zip(training.offsets[:-1], training.offsets[1:], strict=True):
        unseen.discard(tokens[start:end].tobytes())
    return sum(key not in unseen or source in also_seen for key, source in zip(keys, sources, strict=True))

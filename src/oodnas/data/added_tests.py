"""Tests that join a run after its training corpus was prepared, and so could not be cleaned out of it."""

from dataclasses import replace

from oodnas.data.corpus import Corpus
from oodnas.data.prepare import read_sets
from oodnas.data.prepared import PreparedData
from oodnas.storage.files import fingerprint


def with_added_tests(data: PreparedData, corpora: dict[str, Corpus]) -> PreparedData:
    tests, lines, empty, repeats = read_sets(corpora)
    added = {"empty": empty, "repeats": repeats}
    return replace(
        data,
        tests=data.tests | tests,
        test_lines=data.test_lines | lines,
        summary=data.summary | {key: data.summary[key] | values for key, values in added.items()},
        fingerprints=data.fingerprints | {f"tests.{name}": fingerprint(pairs) for name, pairs in tests.items()},
    )

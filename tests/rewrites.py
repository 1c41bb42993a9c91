"""A rewrite for worker processes. It is apart from the tests, so that they need not import torch to run it."""

from oodnas.data.token_store import TokenPairs


def reverse_some(pairs, generator):
    return TokenPairs(pairs.target, pairs.source) if generator.random() < 0.5 else pairs

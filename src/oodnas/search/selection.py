"""The architecture variables A, and the choices that are read from them."""

import math
from collections.abc import Iterable
from itertools import product

import torch
from torch import nn

from oodnas.model.architecture import Architecture, Candidates
from oodnas.model.seq2seq import Mixture

OperationWeights = dict[str, dict[str, float]]  # by node, then by operation

_INITIAL_SPREAD = 1e-3  # breaks ties


class ArchitectureWeights(nn.Module):
    """One logit for each candidate of each searched node. All layers of a side share them."""

    def __init__(self, candidates: Candidates) -> None:
        super().__init__()
        self.candidates = candidates
        self.logits = nn.ParameterList(torch.randn(len(names)) * _INITIAL_SPREAD for names in candidates.values())

    def mixture(self) -> Mixture:
        return {node: logits.softmax(0) for node, logits in zip(self.candidates, self.logits, strict=True)}

    def table(self) -> OperationWeights:
        return {
            node: dict(zip(self.candidates[node], weights.tolist(), strict=True))
            for node, weights in self.mixture().items()
        }


def ranked(weights: dict[str, float]) -> list[str]:
    return sorted(weights, key=weights.__getitem__, reverse=True)


def prune(table: OperationWeights, count: int) -> Candidates:
    """Drop each node's `count` weakest candidates."""
    return {
        node: tuple(name for name in weights if name in ranked(weights)[: len(weights) - count])
        for node, weights in table.items()
    }


def derive(table: OperationWeights) -> Architecture:
    """Each node's heaviest operation, as in the paper."""
    return Architecture.from_choices({node: ranked(weights)[0] for node, weights in table.items()})


def likeliest(table: OperationWeights, count: int) -> list[Architecture]:
    """The architectures with the largest product of operation weights, best first."""
    choices = [
        dict(zip(table, names, strict=True)) for names in product(*(ranked(w)[: count + 1] for w in table.values()))
    ]
    choices.sort(key=lambda choice: math.prod(table[node][name] for node, name in choice.items()), reverse=True)
    return without_equivalents(map(Architecture.from_choices, choices))[:count]


def without_equivalents(architectures: Iterable[Architecture]) -> list[Architecture]:
    """The first of those that differ only in where their identities stand."""
    found: dict[object, Architecture] = {}
    for one in architectures:
        found.setdefault(tuple(tuple(n for n in side if n != "identity") for side in (one.encoder, one.decoder)), one)
    return list(found.values())


def entropy(weights: dict[str, float]) -> float:
    """In nats: the logarithm of the number of candidates at first, and zero once one has all the weight."""
    return -sum(weight * math.log(weight) for weight in weights.values() if weight > 0)

"""The architecture variables A."""

import math
import random

import torch
from torch import Tensor, nn

from oodnas.model.architecture import Candidates
from oodnas.model.node import Subset, gather

OperationWeights = dict[str, dict[str, float]]  # by decision, then by candidate
Draw = dict[str, list[int]]  # by decision: the indices of the candidates that a round computes

_INITIAL_SPREAD = 1e-3  # breaks ties


class ArchitectureWeights(nn.Module):
    """One logit for each candidate of each decision."""

    def __init__(self, candidates: Candidates) -> None:
        super().__init__()
        self.candidates = candidates
        self.logits = nn.ParameterList(torch.randn(len(names)) * _INITIAL_SPREAD for names in candidates.values())

    def mixture(self) -> dict[str, Tensor]:
        return {key: logits.softmax(0) for key, logits in zip(self.candidates, self.logits, strict=True)}

    def mixture_of(self, drawn: Draw) -> dict[str, Subset]:
        """Return the mixture of the drawn candidates alone, which share all the weight."""
        return {
            key: Subset(drawn[key], gather(logits, drawn[key]).softmax(0))
            for key, logits in zip(self.candidates, self.logits, strict=True)
        }

    def draw(self, count: int, turn: int, seed: object) -> Draw:
        """Draw `count` candidates of each decision, cycling through a shuffled order so that all are used equally.

        A draw follows from its arguments alone, so it is the same on every process, and in a resumed run.
        """
        drawn = {}
        for key, names in self.candidates.items():
            size = len(names)
            shuffle, hand = divmod(turn, math.ceil(size / count))
            pack = random.Random(f"{seed} {key} {shuffle}").sample(range(size), size)
            drawn[key] = sorted({pack[(hand * count + card) % size] for card in range(count)})
        return drawn

    def heaviest(self) -> Draw:
        return {key: [int(logits.argmax())] for key, logits in zip(self.candidates, self.logits, strict=True)}

    def table(self) -> OperationWeights:
        return {
            decision: dict(zip(self.candidates[decision], weights.tolist(), strict=True))
            for decision, weights in self.mixture().items()
        }


def entropy(weights: dict[str, float]) -> float:
    """Return the entropy in nats, which falls to zero as one candidate takes all the weight."""
    return -sum(weight * math.log(weight) for weight in weights.values() if weight > 0)

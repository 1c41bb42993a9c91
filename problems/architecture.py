"""Level III (equation 5): the architecture A learns to translate the perturbed text."""

from __future__ import annotations

import math
import random
from collections.abc import Callable
from typing import TYPE_CHECKING

import torch
from torch import Tensor, nn

from oodnas.config.settings import SearchSettings
from oodnas.data.batching import Batch, BatchStream
from oodnas.model.architecture import Candidates, OperationWeights
from oodnas.model.node import Subset, gather
from oodnas.model.seq2seq import Mixture
from oodnas.problems.level import Level
from oodnas.storage.checkpoints import StateDict
from oodnas.training.optimizers import adam
from oodnas.training.passes import Metrics

if TYPE_CHECKING:
    from oodnas.problems.perturbation import PerturbationProblem
    from oodnas.problems.weight import WeightProblem

Shift = Callable[[Batch], Tensor]
Draw = dict[str, list[int]]  # by decision: the indices of the candidates that a round computes

_INITIAL_SPREAD = 1e-3  # breaks ties


class TopLevel(Level):
    """Level III minimises the translation loss under `shift`. Without `batches`, it reuses level II's batch."""

    weights: WeightProblem
    perturbation: PerturbationProblem
    shift: Shift | None

    def mixture(self) -> Mixture | None:
        """Return the weights of the supernet's candidates in this round, if the model is a supernet."""
        return None

    def present_choice(self) -> Mixture | None:
        """Return the mixture under which the diagnostics evaluate the supernet."""
        return None

    def start_round(self) -> None:
        """Level I calls this before its steps."""

    def get_batch(self) -> Batch:
        batch: Batch = next(self.batches) if self.batches else self.perturbation.cur_batch
        return batch

    def training_step(self, batch: Batch) -> Metrics:
        loss = self.weights.translation_loss(batch, self.shift(batch) if self.shift else None)
        return {"loss": loss.smoothed, "nll": loss.nll}


class ArchitectureProblem(TopLevel):
    module: ArchitectureWeights
    drawn: Draw | None = None  # this round's candidates, under `search.paths`

    def __init__(
        self,
        alphas: ArchitectureWeights,
        search: SearchSettings,
        shift: Shift | None,
        batches: BatchStream | None = None,
    ) -> None:
        optimizer = adam(alphas.parameters(), search.architecture_decay)
        super().__init__("architecture", alphas, optimizer, lambda _: search.architecture_lr)
        self.shift = shift
        self.batches = batches
        self.search = search
        self.gradient_norms = alphas.logits[0].new_zeros(2)  # direct and indirect, summed over the steps

    def start_round(self) -> None:
        """Draw the round's candidates. All levels share the draw, so the hypergradient still reaches A through them."""
        if self.search.paths:
            count = 1 if self.weights.is_warming_up else self.search.paths  # A is not trained during warm-up
            self.drawn = self.module.draw(count, self.weights.round, self.weights.batches.seed)

    def mixture(self) -> Mixture:
        return self.module.mixture() if self.drawn is None else self.module.mixture_of(self.drawn)

    def present_choice(self) -> Mixture:
        return self.module.mixture_of(self.module.heaviest()) if self.search.paths else self.module.mixture()

    def optimizer_step(self) -> None:
        norms = torch.stack([self.metrics["direct_gradient"], self.metrics["indirect_gradient"]])
        self.gradient_norms = self.gradient_norms + norms.nan_to_num(0, 0, 0)
        super().optimizer_step()

    def state_dict(self) -> StateDict:
        return super().state_dict() | {"gradient_norms": self.gradient_norms}

    def load_state_dict(self, state_dict: StateDict) -> None:
        super().load_state_dict(state_dict)
        self.gradient_norms = state_dict.get("gradient_norms", self.gradient_norms).to(self.gradient_norms)


class NoNasProblem(TopLevel):
    """No-NAS's level III: trains the weights W on the perturbed text, with level I's optimiser and learning rate."""

    def __init__(self, weights: WeightProblem, shift: Shift) -> None:
        super().__init__("architecture", weights.module, weights.optimizer, lambda _: weights.rate(weights.count))
        self.shift = shift
        self.clip_norm = weights.trainer.schedule.clip_norm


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

"""Equation 6, assembled from the settings. Baselines and ablations leave a part out or swap it."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np
import torch

from oodnas.data.batching import BatchStream, Rewrite
from oodnas.data.token_store import Indices, TokenPairs
from oodnas.devices import get_random_state, replaying
from oodnas.model.seq2seq import Seq2Seq
from oodnas.problems.architecture import ArchitectureProblem, SharedPassArchitectureProblem
from oodnas.problems.engine import LevelEngine
from oodnas.problems.hypergradients import build_hypergradients
from oodnas.problems.level import Hypergradient
from oodnas.problems.perturbation import PerturbationProblem
from oodnas.problems.weight import WeightProblem
from oodnas.runs.metrics import Record
from oodnas.search.diagnostics import Shift, analyse_domains, analyse_shift, describe_shift
from oodnas.search.discrepancy import Discrepancy, MaximumMeanDiscrepancy, l2_distance
from oodnas.search.perturbations import build_perturbation, gaussian_noise
from oodnas.search.selection import ArchitectureWeights, OperationWeights, entropy
from oodnas.settings import Settings, WeightSchedule
from oodnas.storage.checkpoints import StateDict
from oodnas.training.optimizers import adam


class Program:
    """The levels around one model, with their Engine."""

    def __init__(
        self,
        settings: Settings,
        weights: WeightProblem,
        perturbation: PerturbationProblem | None,
        architecture: ArchitectureProblem,
    ) -> None:
        self.weights, self.perturbation, self.architecture = weights, perturbation, architecture
        self.model = weights.module
        self.mmd = MaximumMeanDiscrepancy(settings.kernel)
        levels = [level for level in (weights, perturbation, architecture) if level]
        self.streams: list[BatchStream] = [level.batches for level in levels if level.batches]
        self.guards = [level.guard for level in levels]
        self.engine = LevelEngine(levels, self.model.device)

    @classmethod
    def for_search(
        cls,
        settings: Settings,
        model: Seq2Seq,
        alphas: ArchitectureWeights,
        pairs: TokenPairs,
        judged: TokenPairs,
        stage: int = 0,
    ) -> Program:
        """Level I learns from `pairs`, and the levels above it from `judged`."""
        search, method = settings.search, settings.method
        through = build_hypergradients(settings.hypergradient)
        halves = _halves(len(pairs), settings.seed) if method.judge_on == "half" else (None, None)
        stream = _streams(settings, search, model)
        lower = stream(pairs, seed=(settings.seed, stage, 1), rows=halves[0])
        upper = stream(judged, seed=(settings.seed, stage, 2), rows=halves[1])
        weights = WeightProblem(model, lower, search, through["weights"], settings.unroll_steps, search.warmup_steps)
        perturbation = None
        shift: Shift | None = None
        if method.shift == "learned":
            shift = perturbation = _level_two(settings, model, upper, through["perturbation"])
        elif method.shift == "gaussian":
            shift = partial(gaussian_noise, embedding=model.embedding, settings=settings.perturbation)
        optimizer = adam(alphas.parameters(), search.architecture_decay)
        top = SharedPassArchitectureProblem if perturbation and search.share_pass else ArchitectureProblem
        architecture = top(alphas, optimizer, lambda _: search.architecture_lr, shift, None if perturbation else upper)
        if perturbation and search.share_pass:
            perturbation.pass_sharers = [architecture]
        return cls(settings, weights, perturbation, architecture)

    @classmethod
    def for_training(
        cls, settings: Settings, model: Seq2Seq, pairs: TokenPairs, rewrite: Rewrite | None = None
    ) -> Program:
        """Appendix H's No-NAS. Level III steps level I's own variables, so no level is differentiated through."""
        train = settings.train
        stream = _streams(settings, train, model)
        lower = stream(pairs, seed=(settings.seed, 0, 1), rewrite=rewrite)
        upper = stream(pairs, seed=(settings.seed, 0, 2))
        weights = WeightProblem(model, lower, train, None, settings.unroll_steps)
        perturbation = _level_two(settings, model, upper, None)
        top = ArchitectureProblem(model, weights.optimizer, lambda _: weights.rate(weights.count), perturbation)
        weights.gradient_clipping = top.gradient_clipping = train.clip_norm or 0.0
        return cls(settings, weights, perturbation, top)

    def step(self) -> None:
        self.engine.advance()

    def operation_weights(self) -> OperationWeights:
        module = self.architecture.module
        return module.table() if isinstance(module, ArchitectureWeights) else {}

    @torch.no_grad()
    def measure(self) -> Record:
        """What the last step did. Leaves the run's course unchanged."""
        top, device = self.architecture, self.model.device
        record: Record = {
            f"{level.name}/{name}": value.item()
            for level in self.engine.problems
            for name, value in level.metrics.items()
        }
        if top.metrics:  # it has none while the weights warm up
            ratio = top.metrics["indirect_gradient"] / top.metrics["direct_gradient"]
            record["architecture/indirect_ratio"] = ratio.item()
            if top.shift:
                with replaying(get_random_state(device), device):
                    shifts = [top.shift(top.cur_batch)]
                described = describe_shift(self.model, top.mixture(), [top.cur_batch], shifts, self.mmd)
                record |= {f"shift/{name}": value for name, value in described.items()}
        if table := self.operation_weights():
            record |= {f"entropy/{node}": entropy(weights) for node, weights in table.items()} | {"operations": table}
        return record

    def analyse_shift(self) -> dict[str, Any] | None:
        top, stream = self.architecture, self.weights.batches
        if not top.shift:
            return None
        return analyse_shift(self.model, top.mixture(), stream.pairs, top.shift, self.mmd, _analysis_tokens(stream))

    def analyse_domains(self, domains: dict[str, TokenPairs]) -> dict[str, dict[str, float]]:
        stream, mixture = self.weights.batches, self.architecture.mixture()
        return analyse_domains(self.model, mixture, stream.pairs, domains, self.mmd, _analysis_tokens(stream))

    def state_dict(self) -> StateDict:
        return {"engine": self.engine.state_dict(), "streams": [stream.state_dict() for stream in self.streams]}

    def load_state_dict(self, state: StateDict) -> None:
        self.engine.load_state_dict(state["engine"])
        for stream, position in zip(self.streams, state["streams"], strict=True):
            stream.load_state_dict(position)


def _streams(settings: Settings, schedule: WeightSchedule, model: Seq2Seq) -> partial[BatchStream]:
    return partial(
        BatchStream, batch_tokens=schedule.batch_tokens, device=model.device, pass_tokens=settings.compute.pass_tokens
    )


def _analysis_tokens(stream: BatchStream) -> int:
    """Tiny batches would spend the analysis on overhead."""
    return stream.pass_tokens or max(stream.batch_tokens, 1024)


def _halves(count: int, seed: int) -> list[Indices]:
    return np.array_split(np.random.default_rng(seed).permutation(count), 2)


def _level_two(
    settings: Settings, model: Seq2Seq, batches: BatchStream, hypergradient: Hypergradient | None
) -> PerturbationProblem:
    method, mmd = settings.method, MaximumMeanDiscrepancy(settings.kernel)
    distances: dict[str, Discrepancy] = {"mmd": mmd, "centred_mmd": mmd.centred, "l2": l2_distance}
    delta = build_perturbation(settings.perturbation, model, len(batches.pairs))
    return PerturbationProblem(
        delta, batches, distances.get(method.distance), settings.lambda_mmd, hypergradient, method.raises_loss
    )

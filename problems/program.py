"""Equation 6, assembled from the settings."""

import torch

from oodnas.data.batching import BatchStream
from oodnas.data.token_store import TokenPairs
from oodnas.model.seq2seq import Seq2Seq
from oodnas.problems.architecture import ArchitectureProblem
from oodnas.problems.engine import LevelEngine
from oodnas.problems.hypergradients import build_hypergradient
from oodnas.problems.perturbation import PerturbationProblem
from oodnas.problems.weight import WeightProblem
from oodnas.runs.checkpoints import State
from oodnas.runs.metrics import Record
from oodnas.search.diagnostics import describe_shift
from oodnas.search.discrepancy import MaximumMeanDiscrepancy
from oodnas.search.perturbations import TokenPerturbation
from oodnas.search.selection import ArchitectureWeights
from oodnas.settings import Settings


class Program:
    """The three levels around one supernet, with their Engine."""

    def __init__(
        self,
        settings: Settings,
        model: Seq2Seq,
        alphas: ArchitectureWeights,
        pairs: TokenPairs,
        stage: int = 0,
    ) -> None:
        search, device = settings.search, model.device
        self.streams = [BatchStream(pairs, search.batch_tokens, (settings.seed, stage, n), device) for n in (1, 2)]
        self.mmd = MaximumMeanDiscrepancy(settings.kernel)
        hypergradient = build_hypergradient(settings.hypergradient)
        delta = TokenPerturbation(model.embedding, settings.perturbation)
        self.weights = WeightProblem(model, self.streams[0], search, hypergradient)
        self.perturbation = PerturbationProblem(
            delta, self.streams[1], self.mmd, settings.lambda_mmd, settings.perturbation.lr, hypergradient
        )
        self.architecture = ArchitectureProblem(alphas, search)
        self.engine = LevelEngine([self.weights, self.perturbation, self.architecture], device)

    def step(self) -> None:
        self.engine.advance()

    @torch.no_grad()
    def measure(self) -> Record:
        """What the last step did. Leaves the run's course unchanged."""
        record: Record = {
            f"{level.name}/{name}": value.item()
            for level in self.engine.problems
            for name, value in level.metrics.items()
        }
        batch = self.architecture.cur_batch
        shift = self.perturbation(batch)
        record |= describe_shift(self.weights.module, self.architecture.mixture(), batch, shift, self.mmd)
        return record | {"operations": self.architecture.module.table()}

    def state_dict(self) -> State:
        return {
            "engine": self.engine.state_dict(),
            "streams": [stream.state_dict() for stream in self.streams],
        }

    def load_state_dict(self, state: State) -> None:
        self.engine.load_state_dict(state["engine"])
        for stream, position in zip(self.streams, state["streams"], strict=True):
            stream.load_state_dict(position)

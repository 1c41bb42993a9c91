"""Equation 6.

min over A   L(W*(A), delta*(W*(A), A), A)                                       level III, on perturbed text
where        delta* = argmin L(W*(A), delta, A) - lambda * MMD(E(x), E(x) + delta)   level II, on perturbed text
             W*(A)  = argmin L(W, A)                                             level I, on clean text
"""

from torch import Tensor

from oodnas.config.settings import Settings
from oodnas.data.batching import BatchStream
from oodnas.model.seq2seq import Seq2Seq
from oodnas.problems.architecture import ArchitectureProblem, ArchitectureWeights
from oodnas.problems.hypergradients import build_hypergradients
from oodnas.problems.perturbation import PerturbationProblem
from oodnas.problems.program import Edges, LevelEngine, Program
from oodnas.problems.weight import WeightProblem
from oodnas.training.trainer import Trainer


def three_level_program(
    settings: Settings,
    trainer: Trainer[Seq2Seq],
    alphas: ArchitectureWeights,
    batches: BatchStream,
    domain: Tensor | None = None,
) -> Program:
    """Build the program. `trainer` holds the supernet and its clean batches. Levels II and III share `batches`.

    `domain` holds some sentences of `data.domain_text`, as padded tokens.
    """
    search, through = settings.search, build_hypergradients(settings.hypergradient)

    weights = WeightProblem(trainer, through["weights"], settings.unroll_steps, search.warmup_steps)
    perturbation = PerturbationProblem(settings, trainer.model, batches, through["perturbation"], domain)
    architecture = ArchitectureProblem(alphas, search, shift=perturbation)

    # A enters both lower losses, and each level's result enters every loss above it. From these edges, Betty finds the
    # three indirect chains from A's loss back to A: through W, through delta, and through delta and then W.
    upper_to_lower: Edges = {architecture: [weights, perturbation]}
    lower_to_upper: Edges = {weights: [perturbation, architecture], perturbation: [architecture]}

    engine = LevelEngine([weights, perturbation, architecture], upper_to_lower, lower_to_upper, trainer.model.device)
    return Program(engine, settings.kernel)

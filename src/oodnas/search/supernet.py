"""The differentiable search: its stages, the supernet of each, and the loop that runs them."""

import gc
import math
from dataclasses import dataclass, replace

import numpy as np
import torch

from oodnas.config.settings import ImitationSettings, ModelSettings, RecipeSettings, SearchSettings, WeightSchedule
from oodnas.data.batching import make_batch
from oodnas.data.prepared import PreparedData
from oodnas.data.token_store import Indices, TokenPairs
from oodnas.errors import SettingsError
from oodnas.model.architecture import OperationWeights, is_node
from oodnas.model.devices import describe_device, set_seed
from oodnas.model.space import SearchSpace
from oodnas.problems.architecture import ArchitectureWeights
from oodnas.problems.baselines import PROGRAMS
from oodnas.problems.program import Program
from oodnas.search.result import SearchResult, StageResult, assess_convergence, search_warnings
from oodnas.search.selection import prune
from oodnas.storage.checkpoints import StateDict
from oodnas.training.blueprints import Blueprint
from oodnas.training.imitation import domain_pairs, imitating, judged_pairs
from oodnas.training.job import Job
from oodnas.training.phase import Phase
from oodnas.training.rewriting import Rewriting

_DOMAIN_SAMPLE = 128  # sentences


@dataclass(frozen=True)
class Stage:
    index: int
    model: ModelSettings
    steps: range  # numbered from 1, across all stages
    warmup_steps: int = 0  # the stage's first steps, in which only the weights are trained


def plan_stages(search: SearchSettings, model: ModelSettings, space: SearchSpace) -> list[Stage]:
    """Divide the search into stages of growing depth. A per-layer space keeps the final depth in every stage."""
    if all(len(names) == 1 for names in space.candidates.values()):
        raise SettingsError("space: it holds one architecture, so there is nothing to search. Exclude less.")
    count, smallest = search.stages, min(len(names) for key, names in space.candidates.items() if is_node(key))
    if search.prune and count > 1 and smallest - search.prune * (count - 1) < 2:
        raise SettingsError(
            f"search.prune: dropping {search.prune} of {smallest} operations {count - 1} times leaves the last stage "
            "nothing to choose between. Lower it, or search.stages."
        )
    growing = [math.ceil((search.layers or model.layers) * (index + 1) / count) for index in range(count)]
    shared = search.warmup_steps if search.keep_weights else 0  # then one warm-up precedes stages of equal length
    ends = [0, *(shared + (search.steps - shared) * done // count for done in range(1, count + 1))]
    return [
        Stage(
            index,
            model if space.per_layer else model.model_copy(update={"layers": depth}),
            range(ends[index] + 1, ends[index + 1] + 1),
            0 if index and search.keep_weights else search.warmup_steps,
        )
        for index, depth in enumerate(growing)
    ]


@dataclass(frozen=True)
class SearchBlueprint(Blueprint):
    stage: Stage

    @property
    def sizes(self) -> ModelSettings:
        return self.stage.model

    @property
    def schedule(self) -> WeightSchedule:
        search = self.settings.search
        return search if search.keep_weights else search.model_copy(update={"steps": len(self.stage.steps)})

    @property
    def recipe(self) -> RecipeSettings | None:
        return self.settings.recipe if self.settings.search.use_recipe else None

    @property
    def passes(self) -> int:
        hypergradient = self.settings.hypergradient
        return 7 if hypergradient.name == "first_order" else 7 + 11 // hypergradient.every  # darts, the cheapest

    @property
    def paths(self) -> int | None:
        return self.settings.search.paths

    def count_computed_parameters(self, vocab_size: int) -> int:
        drawn = {decision: names[: self.paths] for decision, names in self.candidates.items()}
        return replace(self, candidates=drawn).count_parameters(vocab_size)

    def build(self, data: PreparedData, device: torch.device) -> Program:
        search = self.settings.search.model_copy(update={"warmup_steps": self.stage.warmup_steps})
        settings = self.settings.model_copy(update={"search": search})
        method, seed = settings.method, (settings.seed, self.stage.index)
        set_seed(settings.seed + 7919 * (self.stage.index + 1), device)
        halves = _halves(len(data.train), settings.seed) if method.judge_on == "half" else (None, None)
        trainer = self.trainer(data, device, (*seed, 1), halves[0])
        if search.keep_weights:  # one schedule spans the stages
            rate, earlier = trainer.rate, self.stage.steps.start - 1
            trainer.rate = lambda step: rate(earlier + step)
        rows = data.epoch_rows(halves[1]) if method.judge_on in ("train", "half") else None
        pairs = self.upper_pairs(data, self.imitation.lexicon_share)
        upper = self.batches(pairs, device, (*seed, 2), rows, self.upper_rewrite(data))
        alphas, domain = ArchitectureWeights(self.candidates).to(device), None
        if data.domain_text:
            sample = domain_pairs(data).sample(_DOMAIN_SAMPLE)
            domain = make_batch(sample, np.arange(len(sample))).source.to(device)
        name = method.program or ("three_levels" if method.shift == "learned" else "two_levels")
        return PROGRAMS[name](settings, trainer, alphas, upper, domain)

    @property
    def imitation(self) -> ImitationSettings:
        """Without level II, the text is not made harder."""
        return self.settings.imitation if self.settings.method.shift == "learned" else ImitationSettings()

    def upper_pairs(self, data: PreparedData, lexicon_share: float = 1.0) -> TokenPairs:
        """Return the text of levels II and III, before `upper_rewrite`."""
        judge_on = self.settings.method.judge_on
        if judge_on in ("train", "half"):
            return self.training_pairs(data)
        pairs = judged_pairs(data) if judge_on == "valid" else data.encode(getattr(data, judge_on))
        return self.held_out(data, pairs, lexicon_share)

    def upper_rewrite(self, data: PreparedData) -> Rewriting | None:
        return imitating(data, self.imitation, self.settings.perturbation.invented_words)


class WarmUpBlueprint(SearchBlueprint):
    """A search's warm-up, in which only the weights are trained. It is used only for time estimates."""

    @property
    def passes(self) -> int:
        return 3 * self.settings.unroll_steps

    @property
    def paths(self) -> int | None:
        return self.settings.search.paths and 1


def _halves(count: int, seed: int) -> list[Indices]:
    return np.array_split(np.random.default_rng(seed).permutation(count), 2)


class Search(Phase):
    name = "search"

    def __init__(self, job: Job, space: SearchSpace) -> None:
        super().__init__(job)
        self.space = space
        self.stages = plan_stages(self.settings.search, self.settings.model, space)
        self.refuse_fewer_steps("search.steps", self.settings.search.steps, "searched")
        # The operation weights at the end of each stage before the present one.
        self.tables: list[OperationWeights] = self.resumed["tables"] if self.resumed else []

    def own_state(self) -> StateDict:
        return {"tables": self.tables}

    def run(self) -> SearchResult:
        earlier = None
        for stage in self.stages[len(self.tables) : -1]:
            program = self._run_stage(stage, earlier)
            self.tables.append(program.diagnostics.operation_weights())
            earlier = program if self.settings.search.keep_weights else None
            del program
            gc.collect()  # Betty's problems refer to one another, which keeps a supernet alive
        diagnostics = self._run_stage(self.stages[-1], earlier).diagnostics
        blueprint, data = SearchBlueprint(self.settings, self.space.candidates, self.stages[-1]), self.job.data
        diagnostics.sample_size = size = min(diagnostics.sample_size, self.settings.select.pairs)
        clean, changed = (blueprint.upper_pairs(data, share) for share in (1.0, blueprint.imitation.lexicon_share))
        if rewrite := blueprint.upper_rewrite(data):
            clean, changed = clean.sample(size), rewrite.once(changed.sample(size))
        table, shift = diagnostics.operation_weights(), diagnostics.shift(clean, changed)
        tests = {name: blueprint.held_out(data, data.encode(pairs)) for name, pairs in data.tests.items()}
        convergence = assess_convergence(table, self.stages[-1].steps, self.job.folder.metrics.read())
        return SearchResult(
            steps=self.step,
            seconds=self.seconds,
            device=describe_device(self.job.device),
            stages=[
                StageResult(layers=stage.model.layers, steps=len(stage.steps), operations=weights)
                for stage, weights in zip(self.stages, [*self.tables, table], strict=True)
            ],
            convergence=convergence,
            indirect_share=diagnostics.indirect_share(),
            shift=shift,
            # The tests are only measured, after the weights are final, so no test text affects the search.
            domains=diagnostics.domains(tests, clean if self.settings.method.judge_on == "valid" else None),
            word_shift=diagnostics.domains({"words": changed}, clean)["words"] if rewrite else None,
            shift_as_text=diagnostics.as_text(clean, changed, data.tokenizer),
            warnings=search_warnings(table, convergence, shift, len(self.stages), self.settings.route.chooses),
        )

    def _run_stage(self, stage: Stage, earlier: Program | None) -> Program:
        """Run one stage on the candidates that survived pruning. It continues from `earlier`, if that is given."""
        candidates = prune(self.tables[-1], self.settings.search.prune) if self.tables else self.space.candidates
        blueprint = SearchBlueprint(self.settings, candidates, stage)
        program = blueprint.build(self.job.data, self.job.device)
        if earlier:
            program.take_over(earlier)
        title = f"Searching, stage {stage.index + 1} of {len(self.stages)}" if len(self.stages) > 1 else "Searching"
        self.run_steps(blueprint, program, stage.steps[-1], title, lambda: {"stage": stage.index + 1})
        return program

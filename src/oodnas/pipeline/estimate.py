"""Estimating each part's time, memory and disk on this machine, by timing a little of it. Nothing is stored."""

import gc
import statistics
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby

import psutil
import torch
from torch.utils._pytree import tree_leaves

from oodnas.data.prepared import PreparedData
from oodnas.model.seq2seq import Seq2Seq
from oodnas.pipeline.back_translation import given_reverse_model, usable_lines
from oodnas.pipeline.data import RunData
from oodnas.pipeline.distillation import teacher_of
from oodnas.pipeline.plan import Plan
from oodnas.pipeline.scoring import start_model
from oodnas.search.supernet import SearchBlueprint, WarmUpBlueprint
from oodnas.storage.checkpoints import Checkpoints
from oodnas.training.blueprints import Blueprint, Work
from oodnas.training.trainer import Learner
from oodnas.translation.model_config import TranslatorConfig
from oodnas.translation.torch_translator import Translator
from oodnas.translation.translator import BATCH_SIZE, BaseTranslator

_SECONDS = 45  # for all the timed steps together
_FIRST_FLOP = 2e11  # the most FLOPs in the first timed step on a CPU
_MOST_STEPS = 40  # that are timed at one batch size
_TRANSLATED = BATCH_SIZE  # lines that are timed
_TRAINED_LENGTH = 0.6  # of a translation, relative to the limit at which an untrained model stops
_STARTING_AND_REPORTING = 10  # seconds


@dataclass(frozen=True)
class Estimate:
    title: str
    amount: str
    parameters: int
    seconds: float
    memory: float  # the peak in bytes: of the GPU, or else of the process
    disk: int = 0
    note: str | None = None


@dataclass(frozen=True)
class _Sample:
    tokens: int  # in a batch
    seconds: float  # of one step
    starting: float  # the seconds to build the model and prepare its first batches
    memory: float
    state_bytes: int


def estimate(plan: Plan, data: RunData, device: torch.device) -> list[Estimate]:
    """Return an estimate for each part of the run."""
    settings, main = plan.settings, data.main
    if settings.until == "data":
        return []
    timed = data.pseudo_ood if plan.strategy.uses_pseudo_ood and data.pseudo_ood else main
    parts = estimate_steps(plan.work(), timed, device)
    if teacher := teacher_of(settings, device):
        lines = [line for part in data.for_the_teacher if not teacher.cache_file(part).is_file() for line in part]
        lines += [source for pairs in main.tests.values() for source, _ in pairs if not settings.until]
        parts[:0] = [_translating("teacher", teacher.translator, lines, device)] if lines else []
    if settings.until == "search":
        return parts
    if settings.back_translation.text and (lines := usable_lines(settings, main)[0]):
        given = given_reverse_model(settings, device)
        model, share = (given.translator, 1.0) if given else _stand_in(plan, main, device)
        parts.insert(-1, _translating("back-translation", model, lines, device, share=share))
    if not settings.until:
        model, share = _stand_in(plan, main, device)
        tests = [*main.tests.values()] * (2 if settings.init_from else 1)  # the starting model is scored too
        sources = [source for pairs in (main.valid, main.pseudo_ood, *tests) for source, _ in pairs]
        scoring = _translating("scoring", model, sources, device, share)
        parts.append(replace(scoring, seconds=scoring.seconds + _STARTING_AND_REPORTING))
    return parts


def _stand_in(plan: Plan, data: PreparedData, device: torch.device) -> tuple[BaseTranslator, float]:
    """Return a model like the one that the run will train, and that one's time relative to it."""
    settings = plan.settings
    if settings.init_from:
        start = start_model(settings, device).translator
        return replace(start, config=start.config.decoding_with(settings.decode)), 1.0  # type: ignore[type-var]
    architecture = plan.likely_architecture()
    settings = architecture.applied_to(settings)
    model = Seq2Seq(architecture.candidates(), settings.model, len(data.tokenizer)).to(device).eval()
    config, lexicon = TranslatorConfig.of_run(settings, False), data.lexicon if model.uses_lexicon else None
    # Even untrained, a model that follows the lexicon stops in time.
    return Translator(model, data.tokenizer, architecture, config, lexicon), 1.0 if lexicon else _TRAINED_LENGTH


def _translating(
    title: str, translator: BaseTranslator, lines: Sequence[str], device: torch.device, share: float = 1.0
) -> Estimate:
    """Time one batch. Batches are sorted by length, and the longer ones hold most of the text."""
    sample = sorted(lines, key=len)[: max(2 * len(lines) // 3, _TRANSLATED)][-_TRANSLATED:]
    with _peak_memory(device) as peak:
        translator.translate(sample[:1])  # the first call reads the vocabulary
        rate = _seconds(partial(translator.translate, sample), device) / sum(map(len, sample))
    seconds = share * rate * sum(map(len, lines))
    return Estimate(title, f"{len(lines):,} lines", translator.count_parameters() or 0, seconds, peak[0])


def estimate_steps(work: list[Work], data: PreparedData, device: torch.device) -> list[Estimate]:
    """Halving repeats the same work for several candidates, and its steps are mostly the final training's."""
    distinct = [blueprint for blueprint, _ in groupby(one.blueprint for one in work)]
    estimates = []
    for blueprint, stretch in groupby(work, lambda one: one.blueprint):
        sample = _at_full_size(blueprint, data, device, _SECONDS / len(distinct))
        for one, same in groupby(stretch):
            estimates.append(_estimate(one, len(list(same)), sample, data))
            sample = replace(sample, starting=0)
    return estimates


def _estimate(work: Work, repeats: int, sample: _Sample, data: PreparedData) -> Estimate:
    blueprint, train, title = work.blueprint, work.blueprint.settings.train, work.phase
    parameters, tokens = blueprint.count_parameters(len(data.tokenizer)), blueprint.schedule.batch_tokens
    if isinstance(blueprint, SearchBlueprint):
        title += f", stage {blueprint.stage.index + 1}" * (blueprint.settings.search.stages > 1)
        title += ", warm-up" * isinstance(blueprint, WarmUpBlueprint)
        validations, snapshots = 0, 0
    else:
        validations = 1 if work.phase == "halving" else len(work.steps) // train.validate_every + train.average
        snapshots = train.average + 1  # and the model itself
    pairs = min(len(data.valid), blueprint.settings.select.pairs) if work.phase == "halving" else len(data.valid)
    batches = pairs * len(data.train.target.tokens) / len(data.train) / tokens
    steps = len(work.steps) + validations * batches / 3  # a validation batch takes one pass of a step's three
    kept = Checkpoints.KEPT * sample.state_bytes + 4 * parameters * snapshots
    return Estimate(
        title,
        f"{repeats} x " * (repeats > 1) + f"{len(work.steps):,} steps",
        parameters,
        sample.starting + repeats * steps * sample.seconds,
        sample.memory,
        repeats * kept + sample.state_bytes,  # every candidate's files stay until one is chosen
        f"extrapolated from batches of {sample.tokens:,} tokens to {tokens:,}" if sample.tokens < tokens else None,
    )


def _at_full_size(blueprint: Blueprint, data: PreparedData, device: torch.device, budget: float) -> _Sample:
    """If a full batch would take too long, time growing batches and extrapolate from the last two."""
    parameters, tokens = blueprint.count_computed_parameters(len(data.tokenizer)), blueprint.schedule.batch_tokens
    size = tokens if device.type == "cuda" else max(32, int(_FIRST_FLOP / (2 * blueprint.passes * parameters)))
    if 4 * size >= tokens:
        return _sample(blueprint, tokens, data, device, budget)
    started, samples = time.perf_counter(), [_sample(blueprint, size, data, device, 0)]
    while (last := samples[-1]).tokens < tokens:
        if len(samples) > 1 and time.perf_counter() - started + 8 * last.seconds > budget:
            break
        samples.append(_sample(blueprint, min(4 * last.tokens, tokens), data, device, 0))
    before, most = samples[-2], min(blueprint.settings.compute.pass_tokens or tokens, tokens)
    slope = max(last.seconds - before.seconds, 0) / (last.tokens - before.tokens)
    growth = max(last.memory - before.memory, 0) / (last.tokens - before.tokens)
    seconds, memory = last.seconds + slope * (tokens - last.tokens), last.memory + growth * max(most - last.tokens, 0)
    return replace(last, seconds=seconds, memory=memory, starting=samples[0].starting)


def _sample(blueprint: Blueprint, tokens: int, data: PreparedData, device: torch.device, budget: float) -> _Sample:
    """The first step is timed apart. Of the others, the later half counts, since new batch shapes are slow at first."""
    settings = blueprint.settings
    sizes = {key: getattr(settings, key).model_copy(update={"batch_tokens": tokens}) for key in ("search", "train")}
    blueprint = replace(blueprint, settings=settings.model_copy(update=sizes))
    cycle = settings.hypergradient.every if type(blueprint) is SearchBlueprint else 1  # each has one hypergradient
    gc.collect()
    with _peak_memory(device) as peak:
        started, learner = time.perf_counter(), blueprint.build(data, device)
        starting = time.perf_counter() - started + _seconds(learner.step, device)
        times: list[float] = []
        while not times or (len(times) * cycle < _MOST_STEPS and sum(times) + times[-1] < budget):
            times.append(_seconds(partial(_take_steps, learner, cycle), device))
        step = statistics.mean(times[len(times) // 2 :]) / cycle
        logging = _seconds(learner.measure, device) / settings.log_every
    state = sum(leaf.nbytes for leaf in tree_leaves(learner.state_dict()) if isinstance(leaf, torch.Tensor))
    return _Sample(tokens, step + logging, max(starting - step, 0), peak[0], state)


def _take_steps(learner: Learner, count: int) -> None:
    for _ in range(count):
        learner.step()


def _seconds(work: Callable[[], object], device: torch.device) -> float:
    started = time.perf_counter()
    work()
    if device.type == "cuda":
        torch.cuda.synchronize()
    return time.perf_counter() - started


@contextmanager
def _peak_memory(device: torch.device) -> Iterator[list[int]]:
    """Yield a one-element list, which holds the peak memory in bytes once the block ends."""
    peak, done, process = [0], threading.Event(), psutil.Process()
    if device.type == "cuda":
        torch.cuda.reset_peak_memory_stats()
        yield peak
        peak[0] = torch.cuda.max_memory_allocated()
        return

    def watch() -> None:
        while not peak[0] or not done.wait(0.02):
            peak[0] = max(peak[0], process.memory_info().rss)

    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    try:
        yield peak
    finally:
        done.set()
        watcher.join()

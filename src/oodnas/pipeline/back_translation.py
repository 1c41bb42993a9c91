"""Back-translation, which turns target-language text into more training pairs (Sennrich et al., 2016)."""

import gc
from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from itertools import filterfalse

import torch

from oodnas.config.settings import Settings
from oodnas.corpora.parallel import chunked
from oodnas.corpora.text import Pair
from oodnas.data.prepared import PreparedData
from oodnas.model.architecture import Architecture
from oodnas.pipeline.held_out import HeldOut
from oodnas.pipeline.monolingual import MonolingualText, NamedModel, stored_translations
from oodnas.problems.baselines import training_blueprint
from oodnas.progress import log
from oodnas.storage.run_folder import RunFolder
from oodnas.training.job import Job
from oodnas.training.retraining import Retraining
from oodnas.translation.torch_translator import Translator
from oodnas.translation.translator import BaseTranslator

_PART = 2000  # lines that are translated and stored at a time


def with_back_translations(job: Job, architecture: Architecture | None) -> Job:
    """Return the job with back-translated pairs added to its training data. Stored parts are not translated again."""
    held_out = HeldOut(job.data)
    usable, left_out = usable_lines(job.settings, job.data)
    pairs = _pairs(job, usable, cache(partial(_reverse_model, job, architecture)))
    kept = [pair for pair in pairs if not held_out.is_in(pair[0])]
    added, left_out = job.data.encode(kept), left_out + len(pairs) - len(kept)
    gc.collect()
    log.info("Back-translation adds %s pairs. %d lines are left out as held-out text.", f"{len(added):,}", left_out)
    extend = partial(PreparedData.with_corpus, pairs=added, weight=job.settings.back_translation.weight)
    return replace(job, data=job.data.derived(extend))


def target_text(settings: Settings) -> MonolingualText:
    return MonolingualText(settings, "back_translation.text", str(settings.back_translation.text), side=1)


def given_reverse_model(settings: Settings, device: torch.device) -> NamedModel | None:
    name, languages = settings.back_translation.model, (settings.data.tgt, settings.data.src)
    return NamedModel("back_translation.model", name, languages, device) if name else None


def usable_lines(settings: Settings, data: PreparedData) -> tuple[list[str], int]:
    """Return the text's distinct lines except those with a held-out sentence, and how many of those were dropped."""
    lines = target_text(settings).lines()
    usable = list(filterfalse(HeldOut(data).is_in, lines))
    return usable, len(lines) - len(usable)


def _pairs(job: Job, lines: list[str], model: Callable[[], BaseTranslator]) -> list[Pair]:
    def translate(part: list[str]) -> list[str]:
        return model().translate(part, progress=f"Back-translating, part {number}", split=True, protect=True)

    pairs: list[Pair] = []
    for number, part in enumerate(chunked(lines, _PART), 1):
        sources = stored_translations(job.folder.back_translations / f"part-{number:05d}.tsv", part, translate)
        pairs += filter(all, zip(sources, part, strict=True))
    return pairs


def _reverse_model(job: Job, architecture: Architecture | None) -> BaseTranslator:
    """Load the reverse model, or else train one with the run's architecture, recipe, pairs and vocabulary."""
    settings, folder = job.settings, RunFolder(job.folder.reverse)
    if given := given_reverse_model(settings, job.device):
        return given.translator
    if folder.model.is_dir():
        return Translator.load(folder.model, str(job.device))
    assert architecture is not None  # a run that tunes a pretrained model must be given one
    folder.path.mkdir(exist_ok=True)
    languages = settings.data.model_copy(update={"src": settings.data.tgt, "tgt": settings.data.src})
    settings, data = settings.model_copy(update={"data": languages}), job.data.derived(PreparedData.reversed)
    job = replace(job, settings=settings, data=data, folder=folder)
    translator = _ReverseTraining(job, architecture, training_blueprint(settings, architecture)).run()[0]
    translator.save(folder.model)
    return translator


class _ReverseTraining(Retraining):
    name = "reverse"
    title = "Training the reverse model"

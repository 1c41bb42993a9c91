"""Scoring the models that a run learned from on the run's own tests: its teacher, and the model it started from."""

import time
from typing import Any

import torch

from oodnas.config.settings import Settings
from oodnas.pipeline.distillation import teacher_of
from oodnas.pipeline.monolingual import NamedModel
from oodnas.training.job import Job
from oodnas.translation.loading import public_name
from oodnas.translation.scores import score
from oodnas.translation.translator import BATCH_SIZE, BaseTranslator


def side_by_side(job: Job, ours: BaseTranslator) -> dict[str, Any]:
    """Return the `teacher` and `start` entries of results.json, where the run has those."""
    settings, entries = job.settings, {}
    if teacher := teacher_of(settings, job.device):
        speeds = {
            "sentences_per_second": _speed(job, teacher.translator),
            "student_sentences_per_second": _speed(job, ours),
        }
        entries["teacher"] = _entry(job, teacher) | speeds
    if settings.init_from:
        entries["start"] = _entry(job, start_model(settings, job.device))
    return entries


def start_model(settings: Settings, device: torch.device) -> NamedModel:
    """Return the model of `init_from`."""
    languages = (settings.data.src, settings.data.tgt) if settings.tunes_pretrained else None
    start = NamedModel("init_from", str(settings.init_from), languages, device)
    start.config = start.config.decoding_with(settings.decode)  # so that only the weights differ
    return start


def _entry(job: Job, model: NamedModel) -> dict[str, Any]:
    name, tests = public_name(model.name), {}
    for test, pairs in job.data.tests.items():
        sources, title = [source for source, _ in pairs], f"Translating {test} with {name}"
        tests[test] = score(
            model.translate(sources, job.settings.decode.real_text, title), pairs, job.settings.data.tgt
        )
    return {"name": name, "parameters": model.translator.count_parameters(), "tests": tests}


def _speed(job: Job, translator: BaseTranslator) -> float:
    """Return the sentences a second on one batch of validation text, with the model's own decoding."""
    sources = [source for source, _ in job.data.valid[:BATCH_SIZE]]
    translator.translate(sources[:1])  # the first call reads the vocabulary
    started = time.perf_counter()
    translator.translate(sources)
    return len(sources) / (time.perf_counter() - started)

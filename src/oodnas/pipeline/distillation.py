"""Distillation: a teacher translates source-language text, and the run learns from those pairs (Kim and Rush, 2016).

The pairs are added once the data has been split, so none can enter a validation or test set.
"""

import gc
from dataclasses import replace
from functools import partial
from itertools import chain, filterfalse, islice

import torch

from oodnas.config.settings import Settings
from oodnas.corpora.cleaning import folded_hash
from oodnas.corpora.parallel import chunked
from oodnas.corpora.text import Pair
from oodnas.data.prepared import PreparedData
from oodnas.data.tokenizer import VOCABULARY_SAMPLE, Tokenizer, tokenize_pairs
from oodnas.errors import DataError
from oodnas.pipeline.held_out import HeldOut
from oodnas.pipeline.monolingual import MonolingualText, NamedModel, stored_translations
from oodnas.progress import log, progress_bar
from oodnas.storage.files import write_bytes
from oodnas.training.job import Job
from oodnas.translation.scores import loops

_PART = 256  # sentences that are translated and stored at a time


def source_text(settings: Settings) -> MonolingualText:
    return MonolingualText(settings, "distillation.text", str(settings.distillation.text), side=0)


def teacher_of(settings: Settings, device: torch.device) -> NamedModel | None:
    name, languages = settings.distillation.teacher, (settings.data.src, settings.data.tgt)
    return NamedModel("distillation.teacher", name, languages, device) if name else None


def text_parts(settings: Settings, main: PreparedData, other: PreparedData | None) -> list[list[str]]:
    """Return the text's distinct sentences, except those of held-out sets, in parts of similar length.

    The parts are cut first, so runs with other tests share most of their cached translations.
    """
    held_out, lines = HeldOut(main, other), source_text(settings).lines()
    sentences = [list(held_out.sentences.of_line(line, 0)) for line in lines]
    # The splitter may have cut through a held-out sentence. No part of such a line is used.
    cut = {
        one
        for line, own in zip(lines, sentences, strict=True)
        if held_out.is_in(line) and not any(map(held_out.is_in, own))
        for one in own
    }
    distinct = sorted(dict.fromkeys(chain(*sentences)), key=len)
    parts = [[one for one in filterfalse(held_out.is_in, part) if one not in cut] for part in chunked(distinct, _PART)]
    if not any(parts):
        raise DataError("distillation.text: all its sentences are in the validation or test sets. Give other text.")
    return list(filter(None, parts))


def with_teachers_pairs(job: Job, parts: list[list[str]]) -> Job:
    """Return the job with the teacher's translations of `parts` added to its training data."""
    pairs = _translated(job, parts)
    gc.collect()  # frees the teacher
    held_out = HeldOut(job.data, job.pseudo_ood_data)
    if not (kept := [pair for pair in pairs if _is_sound(pair) and not held_out.is_in(pair[1])]):
        raise DataError("distillation.teacher: every translation is empty, loops or is a copy. Give another teacher.")
    left_out = f"{len(pairs) - len(kept):,}"
    log.info("Distillation adds %s pairs. %s were empty, loops, copies or held-out text.", f"{len(kept):,}", left_out)
    main = _extended(job, job.data, kept)
    other = (
        main if job.pseudo_ood_data is job.data else job.pseudo_ood_data and _extended(job, job.pseudo_ood_data, kept)
    )
    return replace(job, data=main, pseudo_ood_data=other)


def _translated(job: Job, parts: list[list[str]]) -> list[Pair]:
    """The run keeps its own copy, so that it resumes with the same pairs on any machine."""
    teacher, pairs = teacher_of(job.settings, job.device), []
    assert teacher is not None
    with progress_bar("The teacher translates", " characters", sum(map(len, chain(*parts)))) as bar:
        for number, part in enumerate(parts, 1):
            targets = stored_translations(job.folder.distillation / f"part-{number:05d}.tsv", part, teacher.translate)
            pairs += list(zip(part, targets, strict=True))
            bar.update(sum(map(len, part)))
    return pairs


def _is_sound(pair: Pair) -> bool:
    source, target = pair
    return bool(target) and folded_hash(source) != folded_hash(target) and (loops(source) or not loops(target))


def _extended(job: Job, data: PreparedData, pairs: list[Pair]) -> PreparedData:
    """The vocabulary is learned again, with the new domains' words, unless the run was given one."""
    if not (job.settings.init_from or data.settings.vocabulary):
        path = job.folder.distillation / f"vocabulary-{data.fingerprints['vocabulary']}.model"
        if not path.is_file():
            sample, moses = pairs[:: 2 * len(pairs) // VOCABULARY_SAMPLE + 1], data.tokenizer.moses
            theirs = tokenize_pairs(sample, moses) if moses else sample
            ours = islice(data.training_text(), None, None, 2 * len(data.train) // VOCABULARY_SAMPLE + 1)
            write_bytes(path, Tokenizer.train(chain(ours, theirs), data.settings.vocab_size).model)
        data = data.derived(partial(PreparedData.with_vocabulary, model=path.read_bytes()))
    weight = job.settings.distillation.weight
    return data.derived(partial(PreparedData.with_corpus, pairs=data.encode(pairs), weight=weight))

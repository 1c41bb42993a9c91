"""Back-translation, which turns target-language text into more training pairs (Sennrich et al., 2016)."""

import gc
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np

from oodnas.corpora.checks import likeness, trigrams
from oodnas.corpora.prepared import PreparedData
from oodnas.data.formats.lines import read_lines
from oodnas.data.formats.streams import InputFile
from oodnas.data.parallel import chunked
from oodnas.data.text import Pair, tidy
from oodnas.errors import DataError, SettingsError
from oodnas.model.architecture import Architecture
from oodnas.phases.job import Job
from oodnas.phases.retraining import Retraining
from oodnas.progress import log
from oodnas.settings import Settings
from oodnas.storage.files import file_digest
from oodnas.storage.run_folder import RunFolder, read_pairs, write_pairs
from oodnas.translation.model_config import named_model, read_config
from oodnas.translation.model_folder import weights_digest
from oodnas.translation.torch_translator import Translator

_PART = 2000  # lines that are translated and stored at a time
_SAMPLE, _ENOUGH_LETTERS, _LEAST_LIKENESS = 1000, 3000, 0.36  # for checking the text's language


def with_back_translations(job: Job, architecture: Architecture) -> Job:
    """Return the job with back-translated pairs added to its training data. Stored parts are not translated again."""
    data, reverse = job.data, None
    usable, held_out = usable_lines(job.settings, data)
    pairs: list[Pair] = []
    for number, part in enumerate(chunked(usable, _PART), 1):
        path = job.folder.back_translations / f"part-{number:05d}.tsv"
        stored = read_pairs(path) if path.is_file() else []
        if [target for _, target in stored] != part:
            reverse = reverse or _reverse_model(job, architecture)
            sources = reverse.translate(part, progress=f"Back-translating, part {number}", split=True, protect=True)
            write_pairs(path, stored := list(zip(map(tidy, sources), part, strict=True)))
        pairs += filter(all, stored)
    del reverse
    gc.collect()
    added = data.encode(pairs)
    log.info(
        "Back-translation adds %s pairs. %d lines are left out as held-out text.",
        f"{len(added):,}",
        held_out,
    )
    extend = partial(PreparedData.with_corpus, pairs=added, weight=job.settings.back_translation.weight)
    return replace(job, data=data.derived(extend))


def back_translation_fingerprints(settings: Settings) -> dict[str, str]:
    """Return the fingerprints of the text and the reverse model. Refuse either if unusable, before any training."""
    if not settings.back_translation.text:
        return {}
    file = _text_file(settings)
    if not sum(1 for line in read_lines(file) if line.strip()):
        raise DataError(f"back_translation.text: {file} is empty. Give a file with a sentence on each line.")
    fingerprints = {"back_translation.text": file_digest(file.path)[-16:]}
    if name := settings.back_translation.model:
        folder = named_model(name, "back_translation.model")
        config, data = read_config(folder)[1], settings.data
        if (config.src, config.tgt) != (data.tgt, data.src):
            raise SettingsError(
                f"back_translation.model: {folder} translates {config.src} to {config.tgt}. Give one that translates "
                f"{data.tgt} to {data.src}, or leave it out to have one trained."
            )
        fingerprints["back_translation.model"] = weights_digest(folder)
    return fingerprints


def usable_lines(settings: Settings, data: PreparedData) -> tuple[list[str], int]:
    """Return the text's distinct lines except validation and test references, and how many of those were dropped."""
    sets = (data.valid, data.pseudo_ood, *data.tests.values())
    held_out = {data.key_of(target) for pairs in sets for _, target in pairs}
    lines = dict.fromkeys(filter(None, map(tidy, read_lines(_text_file(settings)))))
    usable = [line for line in lines if data.key_of(line) not in held_out]
    return usable, len(lines) - len(usable)


def check_language(settings: Settings, data: PreparedData) -> None:
    """Refuse a text that is more like the training corpus's source side than its target side, or like neither."""
    text, sample = trigrams(islice(read_lines(_text_file(settings)), _SAMPLE)), data.train.sample(_SAMPLE)
    source, target = (
        likeness(text, trigrams(map(data.tokenizer.decode, side.padded(np.arange(len(sample))).tolist())))
        for side in (sample.source, sample.target)
    )
    is_long = text.total() >= _ENOUGH_LETTERS
    if (source > 1.2 * target and text.total() >= _ENOUGH_LETTERS / 20) or (is_long and target < _LEAST_LIKENESS):
        found = (
            f"reads as {settings.data.src}" if source > target and source > _LEAST_LIKENESS else "does not look like it"
        )
        raise DataError(
            f"back_translation.text must be in the target language, {settings.data.tgt}, and {_text_file(settings)} "
            f"{found}. Give another file. If this one is right, add data.check_languages=false."
        )


def _reverse_model(job: Job, architecture: Architecture) -> Translator:
    """Load the reverse model, or else train one with the run's architecture, recipe, pairs and vocabulary."""
    settings, folder = job.settings, RunFolder(job.folder.reverse)
    if settings.back_translation.model or folder.model.is_dir():
        return Translator.load(settings.back_translation.model or folder.model, str(job.device))
    folder.path.mkdir(exist_ok=True)
    languages = settings.data.model_copy(update={"src": settings.data.tgt, "tgt": settings.data.src})
    settings, data = settings.model_copy(update={"data": languages}), job.data.derived(PreparedData.reversed)
    translator = (
        _ReverseTraining(replace(job, settings=settings, data=data, folder=folder), architecture).run().translator
    )
    translator.save(folder.model)
    return translator


class _ReverseTraining(Retraining):
    name = "reverse"
    title = "Training the reverse model"


def _text_file(settings: Settings) -> InputFile:
    file = InputFile(Path(str(settings.back_translation.text)).expanduser(), encoding=settings.data.encoding)
    if not file.path.is_file():
        raise DataError(f"back_translation.text: {file} is no file. Give one, with a sentence on each line.")
    return file

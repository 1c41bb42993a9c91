"""Scoring a run's model, and the models that it learned from, and writing `results.json`."""

import time
from dataclasses import asdict
from typing import Any

import torch

from oodnas.config.recording import record_settings
from oodnas.config.settings import IN_DOMAIN, Settings
from oodnas.data.prepared import PreparedData
from oodnas.pipeline.distillation import teacher_of
from oodnas.pipeline.learn import chrf_of, own_text
from oodnas.pipeline.monolingual import NamedModel
from oodnas.pipeline.training import Trained, gather_evidence, with_edits
from oodnas.progress import log
from oodnas.search.choosing import Choice
from oodnas.storage.files import fingerprint, write_json
from oodnas.storage.migrations import upgrade_results
from oodnas.storage.run_folder import RESULTS_FORMAT
from oodnas.training.job import Job
from oodnas.training.retraining import TrainingSummary
from oodnas.translation.loading import public_name
from oodnas.translation.model_card import write_card
from oodnas.translation.scores import is_tokenised_as_now, translate_and_score, validation_scores, word_for_word_scores
from oodnas.translation.scores import score as score_translations
from oodnas.translation.translator import BATCH_SIZE, BaseTranslator


def score(job: Job, choice: Choice, translator: Trained, summary: TrainingSummary, corpus: PreparedData) -> None:
    """Score the model, reusing stored scores that are still valid. All but `tests` may be used to choose among runs.

    The word-for-word table is learned from `corpus`: the run's own pairs and word list, but none that a model made.
    """
    data, folder = job.data, job.folder
    earlier, kept = folder.read_results(), _valid_results(job)
    if earlier:
        log.info("Scoring the stored model again. It is not retrained.")

    scores: dict[str, Any] = {}
    for key, pairs, title in (
        ("validation", data.valid, "validation text"),
        ("stand_in", data.pseudo_ood, "the pseudo out-of-domain split"),
    ):
        if pairs:
            scores[key] = kept.get(key) or validation_scores(translator, pairs, title)
    stale = {
        name: data.test_lines.get(name, pairs) for name, pairs in data.tests.items() if not _has_scored(job, kept, name)
    }
    # Nothing is written until all is translated, so that an interruption leaves the earlier results whole.
    translated = {name: translate_and_score(translator, lines, name) for name, lines in stale.items()}
    scores |= side_by_side(job, translator)
    record_settings(folder, job.settings, "data.tests")
    scores["tests"] = dict(kept.get("tests", {}))
    for name, (translations, entry) in translated.items():
        folder.write_test(name, stale[name], translations)
        facts = {"in_domain": name == IN_DOMAIN, "overlap": data.summary["overlap"].get(name, {}).get("left", 0)}
        facts |= word_for_word_scores(corpus.lexicon, data.tests[name], job.settings.data.tgt)
        scores["tests"][name] = entry | facts | {"fingerprint": fingerprint(data.tests[name])}

    if earlier and not kept and (folder.read_config() or {})["decode"] != job.settings.decode.model_dump():
        # The model ships with the decoding that it was scored with.
        with_edits(translator, folder).save_decoding(folder.model)
    described = {"parameters": translator.count_parameters(), "data": data.summary}
    settings = {"training": asdict(summary), "decode": job.settings.decode.model_dump()}
    results = {"format": RESULTS_FORMAT, **choice.to_json(), **described, **settings, **scores}
    write_card(folder.model, translator.card(gather_evidence(job, results)))
    write_json(folder.results, results)
    record_settings(folder, job.settings, "decode")


def is_scored(job: Job) -> bool:
    results = _valid_results(job)
    return bool(results) and all(_has_scored(job, results, name) for name in job.data.tests)


def _valid_results(job: Job) -> dict[str, Any]:
    """Return the stored results if they were decoded and scored as they would be now, and otherwise none."""
    results, config = job.folder.read_results(), job.folder.read_config()
    if not (results and config):
        return {}
    results = upgrade_results(results, config)
    references = [reference for _, reference in job.data.valid]
    scored_alike = is_tokenised_as_now(results["validation"]["bleu_signature"], job.settings.data.tgt, references)
    return results if scored_alike and results["decode"] == job.settings.decode.model_dump() else {}


def _has_scored(job: Job, results: dict[str, Any], name: str) -> bool:
    """Return whether the results hold this test, and its files are whole."""
    pairs = job.data.tests[name]
    if results.get("tests", {}).get(name, {}).get("fingerprint") != fingerprint(pairs):
        return False
    try:
        references, translations = job.folder.read_test(name)
    except (FileNotFoundError, UnicodeError):
        return False
    return references == pairs and len(translations) == len(pairs)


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
        start = start_model(settings, job.device)
        entries["start"] = _entry(job, start) | {"own_domain": _forgetting(start, ours)}
    return entries


def _forgetting(start: NamedModel, ours: BaseTranslator) -> dict[str, float] | None:
    """Score both models on held-out text of the run that made the starting model."""
    name, pairs = own_text(start.folder)
    if not pairs or start.translator.languages != ours.languages:
        log.warning("What fine-tuning has forgotten is not known. Add a test of the starting model's own domain.")
        return None
    log.info("What fine-tuning has forgotten is measured on %d pairs of the starting run's %s.", len(pairs), name)
    return {"pairs": len(pairs), "before": chrf_of(start.translator, pairs), "after": chrf_of(ours, pairs)}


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
        tests[test] = score_translations(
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

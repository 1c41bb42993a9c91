"""The stage that translates and scores a run's validation and test sets, and writes `results.json`."""

from dataclasses import asdict
from typing import Any

from oodnas.data.text import Pair
from oodnas.decoding.model_folder import write_config
from oodnas.evaluation.evaluate import translate_and_score, validation_scores
from oodnas.phases.job import Job
from oodnas.phases.retraining import TrainedModel
from oodnas.pipeline.choosing import Choice
from oodnas.pipeline.identity import record_settings
from oodnas.progress import log
from oodnas.runs.folder import RESULTS_FORMAT
from oodnas.settings import IN_DOMAIN
from oodnas.storage.files import fingerprint, write_json
from oodnas.storage.migrations import upgrade_results


def is_scored(job: Job) -> bool:
    results = _valid_results(job)
    return bool(results) and all(_has_scored(results, name, pairs) for name, pairs in job.data.tests.items())


def score_model(job: Job, choice: Choice, trained: TrainedModel) -> None:
    """Scores that still hold are kept. Choices between runs may use any of them but `tests`."""
    data, folder, translator = job.data, job.folder, trained.translator
    earlier, kept = folder.read_results(), _valid_results(job)
    if earlier:
        log.info("Scoring the stored model again. It is not retrained.")
    # A test that was added once stays, even when a later command leaves it out.
    unnamed = {name: test for name, test in (earlier or {}).get("tests", {}).items() if name not in data.tests}
    tests = data.tests | {name: folder.read_test(name)[0] for name in unnamed}
    overlaps = {name: test.get("overlap", 0) for name, test in unnamed.items()}
    overlaps |= {name: overlap["left"] for name, overlap in data.summary["overlap"].items()}

    scores: dict[str, Any] = {}
    for key, pairs, title in (
        ("validation", data.valid, "validation text"),
        ("stand_in", data.pseudo_ood, "the pseudo out-of-domain split"),
    ):
        if pairs:
            scores[key] = kept.get(key) or validation_scores(translator, pairs, title)
    stale = {name: pairs for name, pairs in tests.items() if not _has_scored(kept, name, pairs)}
    # Nothing is written until all is translated, so that an interruption leaves the earlier results whole.
    translated = {name: translate_and_score(translator, pairs, name) for name, pairs in stale.items()}
    scores["tests"] = dict(kept.get("tests", {}))
    for name, (translations, entry) in translated.items():
        folder.write_test(name, tests[name], translations)
        facts = {"in_domain": name == IN_DOMAIN, "overlap": overlaps.get(name, 0)}
        scores["tests"][name] = entry | facts | {"fingerprint": fingerprint(tests[name])}

    if earlier and not kept:  # the model ships with the decoding that it was scored with
        write_config(folder.model, translator.architecture, translator.config)
    described = {"parameters": translator.model.count_parameters(), "data": data.summary}
    settings = {"training": asdict(trained.summary), "decode": job.settings.decode.model_dump()}
    write_json(folder.results, {"format": RESULTS_FORMAT, **choice.to_json(), **described, **settings, **scores})
    record_settings(folder, job.settings, "decode", "data.tests")


def _valid_results(job: Job) -> dict[str, Any]:
    """Return the stored results if they were decoded as the settings ask, and otherwise none."""
    results, config = job.folder.read_results(), job.folder.read_config()
    if not (results and config):
        return {}
    results = upgrade_results(results, config)
    return results if results["decode"] == job.settings.decode.model_dump() else {}


def _has_scored(results: dict[str, Any], name: str, pairs: list[Pair]) -> bool:
    return bool(results.get("tests", {}).get(name, {}).get("fingerprint") == fingerprint(pairs))

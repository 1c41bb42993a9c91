"""Translating and scoring a run's validation and test sets."""

from typing import Any

from oodnas.data.text import Pair
from oodnas.decoding.translator import Translator
from oodnas.evaluation.evaluate import translate_and_score
from oodnas.phases.phase import Job
from oodnas.settings import IN_DOMAIN

_VALIDATION_PAIRS = 1000


def validate(translator: Translator, pairs: list[Pair], title: str) -> dict[str, Any]:
    return translate_and_score(translator, pairs[:_VALIDATION_PAIRS], title)[1]


def evaluate(job: Job, translator: Translator) -> dict[str, Any]:
    """The scores of `results.json`. Choices between runs may use any but `tests`."""
    data = job.data
    results = {"validation": validate(translator, data.valid, "validation text"), "tests": {}}
    if data.stand_in:
        results["stand_in"] = validate(translator, data.stand_in, "the stand-in domain")
    for name, pairs in data.tests.items():
        translations, scores = translate_and_score(translator, pairs, name)
        job.folder.write_test(name, pairs, translations)
        facts = {"in_domain": name == IN_DOMAIN, "fingerprint": data.fingerprints[f"tests.{name}"]}
        results["tests"][name] = scores | facts
    return results

"""Translating and scoring a run's validation and test sets."""

from typing import Any

from oodnas.decoding.translator import Translator
from oodnas.evaluation.likelihood import bits_per_character
from oodnas.evaluation.scores import score
from oodnas.pipeline.phase import Job
from oodnas.settings import IN_DOMAIN

_VALIDATION_PAIRS = 1000


def evaluate(job: Job, translator: Translator) -> dict[str, Any]:
    """The `validation` and `tests` entries of `results.json`. Choices between runs may use only the first."""
    valid, language = job.data.valid[:_VALIDATION_PAIRS], job.settings.data.tgt
    validation = score(translator.translate((source for source, _ in valid), progress="Validating"), valid, language)
    tests = {}
    for name, pairs in job.data.tests.items():
        translations = translator.translate((source for source, _ in pairs), progress=f"Translating {name}")
        job.folder.write_test(name, pairs, translations)
        tests[name] = {
            **score(translations, pairs, language),
            "bits_per_character": bits_per_character(translator, pairs),
            "in_domain": name == IN_DOMAIN,
            "fingerprint": job.data.fingerprints[f"tests.{name}"],
        }
    return {"validation": validation, "tests": tests}

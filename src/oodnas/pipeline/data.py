"""Loading a run's data: the prepared corpora, and the fingerprints that detect changed data on resuming."""

import re
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import Any

import torch

from oodnas.config.settings import DataSettings
from oodnas.config.settings.keys import FREE_KEYS, LOCATION_KEYS, flatten, is_under
from oodnas.corpora.checks import announce, untranslated_warning
from oodnas.corpora.cleaning import describe_dropped
from oodnas.corpora.corpus import Corpus, warn_of_empty_pairs
from oodnas.corpora.sources import is_available
from oodnas.corpora.text import Pair
from oodnas.data.prepare import key_of, open_corpus, prepare, with_added_tests
from oodnas.data.prepared import PreparedData
from oodnas.errors import DataError, StorageError
from oodnas.pipeline.back_translation import given_reverse_model, target_text, usable_lines
from oodnas.pipeline.distillation import source_text, teacher_of, text_parts
from oodnas.pipeline.domain_text import domain_text, list_unknown_words, with_domain_text
from oodnas.pipeline.held_out import Seen
from oodnas.pipeline.learn import OWN_PAIRS, evenly
from oodnas.pipeline.plan import Plan
from oodnas.pipeline.word_list import read_word_list, with_known_words
from oodnas.plugins import code_fingerprints
from oodnas.progress import log
from oodnas.search.result import resolve_architecture
from oodnas.storage.files import fingerprint
from oodnas.storage.run_folder import RunFolder, as_tsv
from oodnas.translation.loading import named_model, weights_digest


@dataclass(frozen=True)
class RunData:
    main: PreparedData
    pseudo_ood: PreparedData | None  # the same corpus without the pseudo out-of-domain split, if needed
    fingerprints: dict[str, str]  # of every input that affects the model, so not of tests that were added later
    seen: Seen
    for_the_teacher: list[list[str]]  # the sentences of `distillation.text`, in parts
    word_list: list[Pair]


def load_data(plan: Plan, folder: RunFolder, device: torch.device) -> RunData:
    """Prepare the data with the tests that the run began with, and then read any that were added later.

    Cleaning drops a test's sources from the training corpus, so preparing with a new test would change that corpus.
    """
    settings, stored = plan.settings, folder.read_binding_config()
    tests = settings.data.tests
    first = {name: test for name, test in tests.items() if not stored or f"tests.{name}" in stored["fingerprints"]}
    wanted = settings.data.model_copy(update={"tests": first})

    texts = [target_text(settings)] if settings.back_translation.text else []
    texts += [source_text(settings)] if settings.distillation.text else []
    texts += [domain_text(settings)] if settings.data.domain_text else []
    models = list(filter(None, (given_reverse_model(settings, device), teacher_of(settings, device))))
    main, pseudo_ood = prepare(wanted), None
    known = plan.strategy.known_architecture()
    fingerprints = main.fingerprints | {"architecture": known.fingerprint() if known else "searched"}
    fingerprints |= {text.key: text.digest() for text in texts} | {model.key: model.digest for model in models}
    fingerprints |= code_fingerprints(_names_in(plan))
    if settings.init_from:
        fingerprints["init_from"] = weights_digest(named_model(settings.init_from, "init_from"))
    if plan.uses_pseudo_ood:
        pseudo_ood = main if wanted.pseudo_ood else prepare(wanted.with_pseudo_ood(), quiet=True)
        fingerprints["stand_in"] = pseudo_ood.fingerprints["stand_in"]
    if settings.learns_from_ood_valid:
        had = main.tests.keys()
        main, pseudo_ood = main.reserving_ood_valid(), pseudo_ood and pseudo_ood.reserving_ood_valid()
        for name in sorted(had - main.tests.keys()):
            log.warning(
                "Test %s is not scored: it is data.ood_valid, on which this run chooses its architecture.", name
            )
    added = _added_tests(settings.data, folder, stored) if stored else {}
    if not (main.tests or added or settings.until):
        raise DataError("data.ood_valid is this run's only test, so nothing is left to score. Give another data.test.")
    for text in texts if settings.data.check_languages else ():
        text.check_language(main)
    if word_list := read_word_list(settings.data, main) if settings.data.dictionary else []:
        fingerprints["data.dictionary.entries"] = fingerprint(word_list)

    def completed(data: PreparedData) -> PreparedData:
        return with_domain_text(with_known_words(data, settings, word_list), settings)

    is_shared, main = pseudo_ood is main, completed(main)
    pseudo_ood = main if is_shared else pseudo_ood and completed(pseudo_ood)
    parts = text_parts(settings, main, pseudo_ood) if settings.distillation.text else []
    extra = chain(*parts, main.domain_text, usable_lines(settings, main)[0] if settings.back_translation.text else ())
    seen = Seen.of_run(settings, main, extra)
    return RunData(seen.counted_in(with_added_tests(main, added)), pseudo_ood, fingerprints, seen, parts, word_list)


def _names_in(plan: Plan) -> set[str]:
    """Return the words of the run's settings and given architectures. They include the names of its parts."""
    settings = plan.settings
    tree = flatten(settings.model_dump(mode="json"))
    values = [value for key, value in tree.items() if not is_under(key, (*FREE_KEYS, *LOCATION_KEYS, "data"))]
    given = [resolve_architecture(name, settings.model.layers, "select.also") for name in settings.select.also]
    values += [one.candidates() for one in (*given, plan.strategy.known_architecture()) if one]
    return set(re.findall(r"[\w-]+", repr(values)))


def _added_tests(data: DataSettings, folder: RunFolder, stored: dict[str, Any]) -> dict[str, Corpus]:
    """Open the tests added after the run began. One that the command no longer names is read from the run folder."""
    corpora = {}
    for name in stored["data"]["tests"] | data.tests:
        if f"tests.{name}" in stored["fingerprints"]:
            continue
        theirs = [path for path in folder.test_files(name) if path.exists() and name not in stored["data"]["tests"]]
        if theirs:
            raise StorageError(f"Scoring {name} would replace your {theirs[0]}. Move that, or rename the test.")
        if name in data.tests and is_available(data.tests[name]):
            corpora[name] = open_corpus(data, data.tests[name], name)
            announce(corpora[name], (data.src, data.tgt), key_of(name), data.check_languages)
        elif folder.test_files(name)[0].is_file():
            corpora[name] = Corpus(name, partial(folder.read_references, name), list)
    return corpora


def record_data(folder: RunFolder, data: RunData) -> None:
    if not (folder.seen.is_file() and folder.products()):
        data.seen.save(folder)
    if not (folder.validation.is_file() and folder.products()):
        folder.write_keeping_edits(folder.validation, as_tsv(evenly(data.main.valid, OWN_PAIRS)))
    if data.main.domain_text:
        list_unknown_words(data.main, folder)
    if data.pseudo_ood:
        folder.write_keeping_edits(folder.pseudo_ood, as_tsv(data.pseudo_ood.pseudo_ood))


def describe_data(data: RunData, folder: RunFolder) -> None:
    summary = data.main.summary
    dropped = ", ".join(f"{rule.replace('_', ' ')} {count:,}" for rule, count in summary["dropped"].items() if count)
    log.info(
        "Data: %s of %s training pairs kept (%s), %s pieces",
        f"{summary['kept']:,}",
        f"{summary['read']:,}",
        dropped or "none dropped",
        f"{len(data.main.tokenizer):,}",
    )
    for line in describe_dropped(summary["dropped"], data.main.dropped_examples):
        log.info("%s", line)
    if warning := untranslated_warning(
        sum(source == target for source, target in data.main.valid), len(data.main.valid)
    ):
        log.warning("data.valid: %s", warning)
    for name, count in summary["empty"].items():
        warn_of_empty_pairs(name.lstrip(":"), count)
    for name, pairs in data.main.tests.items():
        facts = [f"{len(pairs):,} pairs"]
        if repeats := summary["repeats"].get(name):
            facts.append(f"after leaving out {repeats:,} repeats")
        if overlap := summary["overlap"].get(name):
            facts.append(f"{overlap['found']:,} with a source or a reference that is in the training corpus")
            if overlap["left"] not in (overlap["found"], None):
                facts.append(f"{overlap['left']:,} after cleaning that")
        log.info("Test %s: %s", name, ", ".join(facts))
        if overlap and overlap["left"]:
            log.warning(
                "Test %s: %d of its pairs are in text that the model learns from or is chosen on, which flatters its "
                "score. A run from scratch that has the test from the start leaves them out.",
                name,
                overlap["left"],
            )
    if any(overlap["left"] is None for overlap in summary["overlap"].values()):
        log.warning("There is no record of the starting model's training text, so the tests' overlap is not known.")
    if data.pseudo_ood:
        count = len(data.pseudo_ood.pseudo_ood)
        log.info("Pseudo out-of-domain split: %s pairs, listed in %s", f"{count:,}", folder.pseudo_ood)

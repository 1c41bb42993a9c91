"""The data stage: the prepared corpora, and the fingerprints by which a run knows them again."""

from dataclasses import dataclass

from oodnas.data.added_tests import with_added_tests
from oodnas.data.corpus import warn_of_empty_pairs
from oodnas.data.prepare import PreparedData, prepare
from oodnas.pipeline.plan import Plan
from oodnas.progress import log
from oodnas.runs.folder import RunFolder


@dataclass(frozen=True)
class RunData:
    main: PreparedData
    pseudo_ood: PreparedData | None  # the same corpus with that split held out, if anything needs it
    fingerprints: dict[str, str]  # of all that shapes the model; tests that were added later are not among it


def load_data(plan: Plan, folder: RunFolder) -> RunData:
    """Tests shape the training corpus, since cleaning drops their sources. So only the run's first tests take part."""
    settings, stored = plan.settings, folder.read_binding_config()
    tests = settings.data.tests
    first = {name: test for name, test in tests.items() if not stored or f"tests.{name}" in stored["fingerprints"]}
    wanted = settings.data.model_copy(update={"tests": first})

    main, pseudo_ood = prepare(wanted), None
    known = plan.strategy.known_architecture()
    fingerprints = main.fingerprints | {"architecture": known.fingerprint() if known else "searched"}
    if plan.uses_pseudo_ood:
        pseudo_ood = main if wanted.pseudo_ood else prepare(wanted.with_pseudo_ood(), quiet=True)
        fingerprints["stand_in"] = pseudo_ood.fingerprints["stand_in"]
    if settings.learns_from_ood_valid:
        main, pseudo_ood = main.reserving_ood_valid(), pseudo_ood and pseudo_ood.reserving_ood_valid()
    added = {name: test for name, test in tests.items() if name not in first}
    return RunData(with_added_tests(main, added, settings.learns_from_ood_valid), pseudo_ood, fingerprints)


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
    for name, count in summary["empty"].items():
        warn_of_empty_pairs(name.lstrip(":"), count)
    for name, pairs in data.main.tests.items():
        facts = [f"{len(pairs):,} pairs"]
        if repeats := summary["repeats"].get(name):
            facts.append(f"after leaving out {repeats:,} repeats")
        if overlap := summary["overlap"].get(name):
            facts.append(f"{overlap['found']:,} with a source that is in the training corpus")
            if overlap["found"] != overlap["left"]:
                facts.append(f"{overlap['left']:,} after cleaning that")
        log.info("Test %s: %s", name, ", ".join(facts))
        if overlap and overlap["left"]:
            log.warning("Test %s: %d of its sources are trained on, which flatters its score.", name, overlap["left"])
    if data.pseudo_ood:
        count = len(data.pseudo_ood.pseudo_ood)
        log.info("Pseudo out-of-domain split: %s pairs, listed in %s", f"{count:,}", folder.pseudo_ood)

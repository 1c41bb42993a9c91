"""One run, from its settings to its results. Each phase is skipped or resumed according to the folder."""

import gc
from dataclasses import replace
from pathlib import Path

from oodnas.data.corpus import warn_of_empty_pairs
from oodnas.data.prepare import PreparedData
from oodnas.devices import choose_device, describe_device
from oodnas.errors import StorageError
from oodnas.model.architecture import SHIPPED, Architecture, find_architecture, random_architecture
from oodnas.phases.blueprints import data_for
from oodnas.phases.forecast import Forecast
from oodnas.phases.phase import Job
from oodnas.phases.retraining import Retraining
from oodnas.phases.search import Search
from oodnas.pipeline.evaluation import evaluate
from oodnas.pipeline.identity import check_settings, record_run, record_steps
from oodnas.pipeline.preflight import check_against_data, check_before_data
from oodnas.pipeline.shortlist import choose_from_shortlist
from oodnas.progress import log
from oodnas.report.page import write_page
from oodnas.runs.folder import RESULTS_FORMAT, RunFolder, write_pairs
from oodnas.search.selection import OperationWeights, derive, likeliest
from oodnas.settings import Settings
from oodnas.storage.files import write_json


def run(settings: Settings, elsewhere: Settings | None = None, wait: bool = False) -> RunFolder:
    """`elsewhere` is the run on other data that does this one's search. `wait` queues for a busy folder."""
    device = choose_device(settings.device)
    given = _given_architecture(settings)
    for planned in filter(None, (settings, elsewhere)):
        check_before_data(planned)
    folder = RunFolder(Path(settings.out).expanduser())
    check_settings(folder, settings)
    log.info("Run folder: %s (scale=%s, on %s)", folder.path, settings.scale, describe_device(device))

    data = data_for(settings)
    _describe(data)
    fingerprints = data.fingerprints | {"architecture": str(given or "searched")}
    aside = data_for(settings.with_stand_in()) if settings.shortlists or settings.searches_on_stand_in else data
    if aside.stand_in:
        log.info("Stand-in domain: %s pairs, listed in %s", f"{len(aside.stand_in):,}", folder.stand_in)
        fingerprints["stand_in"] = aside.fingerprints["stand_in"]
    if _is_finished(folder, settings):  # the lock is not taken, so a read-only folder will do
        record_run(folder, settings, fingerprints)
        if not folder.report.exists():
            write_page([folder.path], folder.report)
        log.info("This run is already finished. To train it further, raise train.steps.")
        return folder

    check_against_data(settings, data)
    with folder.locked(wait):
        record_run(folder, settings, fingerprints)
        if aside.stand_in:
            write_pairs(folder.stand_in, aside.stand_in)
        if settings.until != "data" and not _is_finished(folder, settings):  # another process may have done it
            job = Job(settings, data, folder, device, Forecast(settings, len(data.tokenizer)))
            choosing = replace(job, settings=settings.with_stand_in(), data=aside) if aside.stand_in else job
            _advance(job, choosing, given, elsewhere)
    return folder


def _advance(job: Job, choosing: Job, given: Architecture | None, elsewhere: Settings | None) -> None:
    """`choosing` is the same job with the stand-in domain, if there is one, held out of its training text."""
    settings, folder = job.settings, job.folder
    if not folder.architecture.is_file():
        searching = choosing if settings.searches_on_stand_in else job
        found = [given] if given else likeliest(_search(searching, elsewhere), settings.select.size)
        gc.collect()  # frees the supernet
        chosen = choose_from_shortlist(choosing, found) if settings.shortlists else found[0]
        write_json(folder.architecture, chosen.to_json())
    architecture = Architecture.read(folder.architecture)
    log.info("Architecture: %s", architecture)
    if settings.until != "search":
        _train_and_evaluate(job, architecture)


def _is_finished(folder: RunFolder, settings: Settings) -> bool:
    results = folder.read_results()
    planned = results and results["training"]["planned_steps"]
    return planned == settings.train.steps and folder.model.is_dir() and folder.architecture.is_file()


def _given_architecture(settings: Settings) -> Architecture | None:
    if settings.architecture is not None:
        earlier = RunFolder(Path(settings.architecture).expanduser())
        if settings.architecture not in SHIPPED and earlier.search.is_file() and not earlier.architecture.is_file():
            return derive(_operation_weights(earlier))  # that run stopped in its shortlist
        return find_architecture(settings.architecture)
    if settings.method.architecture == "random":
        return random_architecture(settings.seed)
    return None if settings.searches else SHIPPED[settings.method.architecture]


def _search(job: Job, elsewhere: Settings | None) -> OperationWeights:
    folder = job.folder
    if elsewhere:  # several runs may want the same search: the first does it, and the others wait for it
        log.info("The search is on %s, as search_data says", elsewhere.data.name)
        write_json(folder.search, (run(elsewhere, wait=True).read_search() or {}) | {"data": elsewhere.data.name})
    elif not folder.search.is_file():
        Search(job).run()
    return _operation_weights(folder)


def _operation_weights(folder: RunFolder) -> OperationWeights:
    """Those that its search ended with."""
    table: OperationWeights = (folder.read_search() or {})["stages"][-1]["operations"]
    return table


def _describe(data: PreparedData) -> None:
    summary = data.summary
    dropped = ", ".join(f"{rule.replace('_', ' ')} {count:,}" for rule, count in summary["dropped"].items() if count)
    log.info(
        "Data: %s of %s training pairs kept (%s), %s pieces",
        f"{summary['kept']:,}",
        f"{summary['read']:,}",
        dropped or "none dropped",
        f"{len(data.tokenizer):,}",
    )
    for name, count in summary["empty"].items():
        warn_of_empty_pairs(name.lstrip(":"), count)
    for name, pairs in data.tests.items():
        facts = [f"{len(pairs):,} pairs"]
        if repeats := summary["repeats"].get(name):
            facts.append(f"after leaving out {repeats:,} repeats")
        if overlap := summary["overlap"].get(name):
            facts.append(f"{overlap['found']:,} with a source that is in the training corpus")
            if overlap["found"]:
                facts.append(f"{overlap['left']:,} after cleaning that")
        log.info("Test %s: %s", name, ", ".join(facts))


def _train_and_evaluate(job: Job, architecture: Architecture) -> None:
    settings, folder = job.settings, job.folder
    retraining = Retraining(job, architecture)
    if folder.model.is_dir() and not retraining.resumed:
        raise StorageError(
            f"{folder.path} has a model but no checkpoint to go on from, and starting over would replace that model. "
            "Start a new run with out=FOLDER."
        )
    record_steps(folder, settings.train.steps)
    translator, training = retraining.run()
    folder.results.unlink(missing_ok=True)  # they describe the model that is about to be replaced
    folder.report.unlink(missing_ok=True)
    translator.save(folder.model)
    if settings.until == "train":
        return
    results = {
        "format": RESULTS_FORMAT,
        "architecture": architecture.to_json(),
        "parameters": translator.model.count_parameters(),
        "data": job.data.summary,
        "search": folder.read_search(),
        "shortlist": folder.read_shortlist(),
        "training": training,
        **evaluate(job, translator),
    }
    write_json(folder.results, results)
    write_page([folder.path], folder.report)

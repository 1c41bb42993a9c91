"""One run, from its settings to its results. Each phase is skipped or resumed according to the folder."""

import gc
from pathlib import Path

from oodnas.data.corpus import warn_of_empty_pairs
from oodnas.data.prepare import PreparedData
from oodnas.devices import choose_device, describe_device
from oodnas.errors import StorageError
from oodnas.model.architecture import SHIPPED, Architecture, find_architecture, random_architecture
from oodnas.pipeline.evaluation import evaluate
from oodnas.pipeline.forecast import Forecast
from oodnas.pipeline.identity import check_settings, record_run, record_steps
from oodnas.pipeline.learners import data_for
from oodnas.pipeline.phase import Job
from oodnas.pipeline.preflight import check_against_data, check_before_data
from oodnas.pipeline.retraining import Retraining
from oodnas.pipeline.search import Search
from oodnas.progress import log
from oodnas.report.page import write_page
from oodnas.runs.files import write_json
from oodnas.runs.folder import RESULTS_FORMAT, RunFolder
from oodnas.settings import Settings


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
    if _is_finished(folder, settings):  # nothing is written, not even the lock
        record_run(folder, settings, fingerprints)
        if not folder.report.exists():
            write_page([folder.path], folder.report)
        log.info("This run is already finished. To train it further, raise train.steps.")
        return folder
    check_against_data(settings, data)
    with folder.locked(wait):
        record_run(folder, settings, fingerprints)
        if settings.until == "data":
            return folder
        job = Job(settings, data, folder, device, Forecast(settings, len(data.tokenizer)))
        if not folder.architecture.is_file():
            found = given or (_search_elsewhere(elsewhere, folder) if elsewhere else Search(job).run())
            write_json(folder.architecture, found.to_json())
            gc.collect()  # frees the supernet
        architecture = Architecture.read(folder.architecture)
        log.info("Architecture: %s", architecture)
        if settings.until != "search":
            _train_and_evaluate(job, architecture)
    return folder


def _is_finished(folder: RunFolder, settings: Settings) -> bool:
    results = folder.read_results()
    planned = results and results["training"]["planned_steps"]
    return planned == settings.train.steps and folder.model.is_dir() and folder.architecture.is_file()


def _given_architecture(settings: Settings) -> Architecture | None:
    if settings.architecture is not None:
        return find_architecture(settings.architecture)
    if settings.method.architecture == "random":
        return random_architecture(settings.seed)
    return None if settings.searches else SHIPPED["transformer"]


def _search_elsewhere(settings: Settings, folder: RunFolder) -> Architecture:
    """Several runs may want the same search: the first does it, and the others wait for it."""
    log.info("The search is on %s, as search_data says", settings.data.name)
    searched = run(settings, wait=True)
    write_json(folder.search, (searched.read_search() or {}) | {"data": settings.data.name})
    return Architecture.read(searched.architecture)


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
        "training": training,
        **evaluate(job, translator),
    }
    write_json(folder.results, results)
    write_page([folder.path], folder.report)

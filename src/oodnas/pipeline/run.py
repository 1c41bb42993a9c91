"""One run, from its settings to its results. Each phase is skipped or resumed according to the folder."""

from pathlib import Path

from oodnas.data.prepare import PreparedData, prepare
from oodnas.devices import choose_device, describe_device
from oodnas.model.architecture import SHIPPED, Architecture, find_architecture
from oodnas.pipeline.evaluation import evaluate
from oodnas.pipeline.forecast import Forecast
from oodnas.pipeline.identity import check_settings, record_run, record_steps
from oodnas.pipeline.phase import Job
from oodnas.pipeline.retraining import Retraining
from oodnas.pipeline.search import Search
from oodnas.problems.hypergradients import build_hypergradient
from oodnas.progress import log
from oodnas.runs.files import write_json
from oodnas.runs.folder import RESULTS_FORMAT, RunFolder
from oodnas.search.discrepancy import MaximumMeanDiscrepancy
from oodnas.search.stages import plan_stages
from oodnas.settings import Settings


def run(settings: Settings) -> RunFolder:
    # Whatever can be refused is refused before any data is read.
    device = choose_device(settings.device)
    given = _given_architecture(settings)
    if settings.searches:
        plan_stages(settings.search, settings.model)
        build_hypergradient(settings.hypergradient)
        MaximumMeanDiscrepancy(settings.kernel)
    folder = RunFolder(Path(settings.out).expanduser())
    check_settings(folder, settings)
    log.info("Run folder: %s (scale=%s, on %s)", folder.path, settings.scale, describe_device(device))

    data = prepare(settings.data)
    _describe(data)
    with folder.locked():
        record_run(folder, settings, data.fingerprints | {"architecture": str(given or "searched")})
        if settings.until == "data":
            return folder
        job = Job(settings, data, folder, device, Forecast(settings, len(data.tokenizer)))
        if not folder.architecture.is_file():
            write_json(folder.architecture, (given or Search(job).run()).to_json())
        architecture = Architecture.read(folder.architecture)
        log.info("Architecture: %s", architecture)
        if settings.until != "search":
            _train_and_evaluate(job, architecture)
    return folder


def _given_architecture(settings: Settings) -> Architecture | None:
    if settings.architecture is not None:
        return find_architecture(settings.architecture)
    return None if settings.searches else SHIPPED["transformer"]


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


def _train_and_evaluate(job: Job, architecture: Architecture) -> None:
    settings, folder = job.settings, job.folder
    results = folder.read_results()
    if results and results["training"]["planned_steps"] == settings.train.steps and folder.model.is_dir():
        log.info("This run is already finished. To train it further, raise train.steps.")
        return
    retraining = Retraining(job, architecture)
    record_steps(folder, settings.train.steps)
    translator, training = retraining.run()
    folder.results.unlink(missing_ok=True)  # they describe the model that is about to be replaced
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

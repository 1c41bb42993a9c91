"""One run, from its settings to its results. Each stage is skipped or resumed according to the folder."""

from functools import partial
from pathlib import Path

from oodnas.devices import choose_device, describe_device, running_on
from oodnas.phases.forecast import Forecast
from oodnas.phases.job import Job
from oodnas.pipeline.back_translation import with_back_translations
from oodnas.pipeline.choosing import choose_architecture, is_chosen
from oodnas.pipeline.data import describe_data, load_data
from oodnas.pipeline.identity import check_data, check_settings, record_run
from oodnas.pipeline.machine import within_memory
from oodnas.pipeline.plan import Plan, make_plan
from oodnas.pipeline.preflight import check_against_data
from oodnas.pipeline.scoring import is_scored, score_model
from oodnas.pipeline.settling import settle
from oodnas.pipeline.shared_training import sharing_the_training
from oodnas.pipeline.training import is_trained, train_model
from oodnas.progress import log
from oodnas.report.page import write_page
from oodnas.runs.folder import RunFolder, as_tsv
from oodnas.search.result import SearchResult
from oodnas.settings import Settings


def run(
    settings: Settings, elsewhere: Settings | None = None, wait: bool = False, sweep: Path | None = None
) -> RunFolder:
    """Take the run as far as `until` says, and return its folder.

    `elsewhere` is the run on other data that does this one's search. `wait` queues for a busy folder. The other
    runs in the folder `sweep` may have done this one's training.
    """
    device = choose_device(settings.device)
    folder = RunFolder(Path(settings.out).expanduser())
    settings = settle(settings, device, folder.read_started_config())
    plan = make_plan(settings, partial(_search_elsewhere, elsewhere) if elsewhere else None)
    if elsewhere:
        make_plan(elsewhere)  # so that its settings too are refused before any data is read
    check_settings(folder, settings)
    where = f"on {describe_device(device)}, in {settings.compute.precision}"
    log.info("Run folder: %s (scale=%s, %s)", folder.path, settings.scale, where)

    data = load_data(plan, folder)
    describe_data(data, folder)
    check_data(folder, data.fingerprints)
    job = Job(settings, data.main, folder, device, Forecast(plan.work(), len(data.main.tokenizer)), data.pseudo_ood)
    if _is_finished(job):  # the lock is not taken, so a read-only folder will do
        if not folder.report.exists():
            write_page([folder.path], folder.report)
        log.info("This run is already finished. To train it further, raise train.steps.")
        return folder

    check_against_data(settings, data.main, folder)
    with folder.locked(wait), running_on(device, settings.compute.tf32):
        record_run(folder, settings, data.fingerprints)
        if not (folder.seen.is_file() and folder.products()):
            data.seen.save(folder)
        if data.pseudo_ood:
            folder.write_keeping_edits(folder.pseudo_ood, as_tsv(data.pseudo_ood.pseudo_ood))
        if settings.until != "data" and not _is_finished(job):  # another process may have finished it meanwhile
            _run_stages(job, plan, sweep)
    return folder


def _run_stages(job: Job, plan: Plan, sweep: Path | None) -> None:
    search, train = job.settings.search, job.settings.train
    choose = partial(choose_architecture, strategy=plan.strategy, selector=plan.selector)
    choice, job = within_memory(choose, job, max(search.batch_tokens, train.batch_tokens))
    log.info("Architecture: %s", choice.architecture)
    if job.settings.until != "search":
        with sharing_the_training(job, choice.architecture, sweep):
            if job.settings.back_translation.text and not is_trained(job):
                job, _ = within_memory(
                    partial(with_back_translations, architecture=choice.architecture), job, train.batch_tokens
                )
            trained, job = within_memory(
                partial(train_model, architecture=choice.architecture), job, train.batch_tokens
            )
        if job.settings.until == "train":
            return
        score_model(job, choice, trained)
    write_page([job.folder.path], job.folder.report)


def _is_finished(job: Job) -> bool:
    return is_chosen(job) and is_trained(job) and is_scored(job)


def _search_elsewhere(settings: Settings) -> SearchResult:
    """Several runs may want the same search. The first does it, and the others wait for it."""
    log.info("The search is on %s, as search_data says", settings.data.name)
    result = SearchResult.read(run(settings, wait=True))
    assert result is not None
    return result.model_copy(update={"data": settings.data.name})

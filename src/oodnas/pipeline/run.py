"""One run, from its settings to its results. Whatever the run folder already holds is skipped or resumed."""

import gc
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import torch

from oodnas.config.auto import settle
from oodnas.config.recording import check_data, check_settings, record_run, record_settings
from oodnas.config.settings import Settings
from oodnas.errors import is_gpu_full
from oodnas.model.devices import choose_device, describe_device, running_on
from oodnas.pipeline.back_translation import with_back_translations
from oodnas.pipeline.data import describe_data, load_data, record_data
from oodnas.pipeline.distillation import with_teachers_pairs
from oodnas.pipeline.plan import check_against_data, make_plan
from oodnas.pipeline.scoring import is_scored, score
from oodnas.pipeline.shared_training import sharing_the_training
from oodnas.pipeline.training import is_trained, train
from oodnas.progress import log
from oodnas.report.page import write_page
from oodnas.search.choosing import choose, is_chosen, stored_choice
from oodnas.search.result import SearchResult
from oodnas.storage.run_folder import RunFolder
from oodnas.training.job import Job

Result = TypeVar("Result")
_FEWEST_TOKENS = 128  # per pass. If even that does not fit, the model itself is too large


def run(
    settings: Settings, search_run: Settings | None = None, sweep: Path | None = None, wait: bool = False
) -> RunFolder:
    """Take the run as far as `until` says, and return its folder.

    `search_run` holds the settings of the `search_data` search. `sweep` is the folder of the sweep that this run
    belongs to. With `wait`, the run waits for a folder that another process is using, instead of failing.
    """
    # Settings. Whatever cannot work is refused here.
    device, folder = choose_device(settings.device), RunFolder(Path(settings.out).expanduser())
    settings = settle(settings, device, folder.read_started_config(), check=make_plan)
    plan = make_plan(settings, partial(_search_on_other_data, search_run) if search_run else None)
    if search_run:
        make_plan(search_run)
    check_settings(folder, settings)
    where = f"on {describe_device(device)}, in {settings.compute.precision}"
    log.info("Run folder: %s (scale=%s, %s)", folder.path, settings.scale, where)

    # Data.
    data = load_data(plan, folder, device)
    describe_data(data, folder)
    check_data(folder, data.fingerprints)
    job = Job(settings, data.main, folder, device, data.pseudo_ood)
    if _is_finished(job):  # the lock is not taken, so a read-only folder will do
        if not folder.report.exists():
            write_page([folder.path], folder.report)
        log.info("This run is already finished. To train it further, raise train.steps.")
        return folder
    check_against_data(settings, data.main, folder)

    with folder.locked(wait), running_on(device, settings.compute.tf32):
        record_run(folder, settings, data.fingerprints)
        record_data(folder, data)
        if settings.until == "data" or _is_finished(job):  # another process may have finished it meanwhile
            return folder

        if data.for_the_teacher and not (is_chosen(job) and is_trained(job)):
            job = with_teachers_pairs(job, data.for_the_teacher)

        # Search, and choose.
        if not (choice := stored_choice(job)):
            choice, job = within_memory(choose, job, plan.strategy, plan.selector)
            record_settings(folder, settings, "search.steps")
            folder.remove_trials()
        log.info("Architecture: %s", choice.architecture or f"that of {settings.init_from}")

        if settings.until != "search":
            # Train.
            with sharing_the_training(job, choice.architecture, sweep):
                if settings.back_translation.text and not is_trained(job):
                    job, _ = within_memory(with_back_translations, job, choice.architecture)
                (translator, summary), job = within_memory(train, job, choice.architecture, data.word_list)
            if settings.until == "train":
                return folder

            # Score.
            score(job, choice, translator, summary, data.main)
        write_page([folder.path], folder.report)
    return folder


def within_memory(work: Callable[..., Result], job: Job, *arguments: Any) -> tuple[Result, Job]:
    """Call `work(job, *arguments)`. Whenever the GPU's memory runs out, halve `compute.pass_tokens` and resume it.

    Also return the job that succeeded, so that later work starts from a value that fits.
    """
    batch_tokens = max(job.settings.search.batch_tokens, job.settings.train.batch_tokens)
    while True:
        tokens = min(job.settings.compute.pass_tokens or batch_tokens, batch_tokens) // 2
        try:
            return work(job, *arguments), job
        except RuntimeError as error:
            if not is_gpu_full(error) or tokens < _FEWEST_TOKENS:
                raise
        gc.collect()
        torch.cuda.empty_cache()
        log.warning("The GPU is out of memory. Going on from the last checkpoint with compute.pass_tokens=%d.", tokens)
        job = replace(job, settings=job.settings.with_values({"compute.pass_tokens": tokens}))


def _is_finished(job: Job) -> bool:
    return is_chosen(job) and is_scored(job) and is_trained(job)  # the last test reads the model


def _search_on_other_data(settings: Settings) -> SearchResult:
    """Run the `search_data` search. If several runs need it, the first runs it and the others wait."""
    log.info("The search is on %s, as search_data says", settings.data.name)
    result = SearchResult.read(run(settings, wait=True))
    assert result is not None
    return result.model_copy(update={"data": settings.data.name})

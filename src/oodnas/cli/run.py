"""`oodnas run` and `engine.py`: Hydra's entry point."""

import gc
import os
import re
import sys
from argparse import Namespace
from pathlib import Path

import hydra
from hydra.core.hydra_config import HydraConfig
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf

from oodnas.cli.main import plain_errors
from oodnas.cli.sweep import SweepJob, jobs_at_once, own_share
from oodnas.config.overrides import with_paths_quoted
from oodnas.config.presets import HYDRA_ERRORS, PACKAGE, Composed, plain_error
from oodnas.config.request import Request
from oodnas.config.settings import Settings
from oodnas.progress import log, show_messages
from oodnas.storage.files import cache_folder
from oodnas.storage.interrupts import stopping_on_signals
from oodnas.storage.run_folder import RunFolder

OmegaConf.register_new_resolver("oodnas.cache", lambda: str(cache_folder()), replace=True)


def main(options: Namespace) -> None:
    is_sweep = any(re.match(r"-m$|--multirun$|experiment=(table|figure)", word) for word in options.overrides)
    sys.argv[1:] = with_paths_quoted(options.overrides, is_sweep)
    start = hydra.main(version_base="1.3", config_path=f"pkg://{PACKAGE}", config_name="config")(_job)
    os.environ["HYDRA_FULL_ERROR"] = "1"  # so that Hydra raises its errors, and does not print them
    try:
        if "RANK" in os.environ and int(os.environ.get("WORLD_SIZE", 1)) > 1:  # under torchrun
            from oodnas.training.workers import lead_or_follow

            lead_or_follow(start)
        else:
            start()
    except HYDRA_ERRORS as error:
        raise plain_error(error) from error


def _job(config: DictConfig) -> float:
    """Return the validation chrF++, for Hydra's sweepers. It is 0 if the job failed or was stopped early."""
    if not log.handlers:  # a launcher has sent this job to a new process
        show_messages()
    context, finished = HydraConfig.get(), None
    with plain_errors(), stopping_on_signals():  # Hydra would print a traceback
        if context.mode == RunMode.MULTIRUN:
            job = SweepJob(config, context)
            with job.recording_outcome():
                request = job.narrowed(Request(Composed.of(config, context)))
                at_once = jobs_at_once(context.launcher, job.sweep_size)
                with own_share(request.settings(job.folder), at_once, Path(context.sweep.dir)) as settings:
                    finished = _launch(settings, request.search_run(settings, job.search_folder), job.sweep)
            gc.collect()
        else:
            request = Request(Composed.of(config, context))
            settings = request.settings(request.folder())
            finished = _launch(settings, request.search_run(settings))

            from oodnas.report.terminal import run_summary

            print(f"\n{run_summary(finished)}")
        results = finished and finished.read_results()
    return float(results["validation"]["chrf"]) if results else 0.0


def _launch(settings: Settings, search_run: Settings | None, sweep: Path | None = None) -> RunFolder:
    from oodnas.model.devices import tune_allocator  # import torch only after the settings have been checked
    from oodnas.pipeline.run import run

    tune_allocator(lean=settings.compute.checkpointing)
    return run(settings, search_run, sweep, wait=sweep is not None)

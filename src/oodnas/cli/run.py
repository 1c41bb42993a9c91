"""`oodnas run` and `engine.py`: Hydra's entry point."""

import gc
import os
import sys
from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path

import hydra
from hydra.core.hydra_config import HydraConfig
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf

from oodnas.cli.main import plain_errors
from oodnas.cli.multirun import SweepJob
from oodnas.composition.presets import PACKAGE, Composed, Presets
from oodnas.composition.request import Request
from oodnas.interrupts import stopping_on_signals
from oodnas.progress import show_messages
from oodnas.runs.folder import RunFolder
from oodnas.settings import Settings
from oodnas.storage.files import cache_folder

OmegaConf.register_new_resolver("oodnas.cache", lambda: str(cache_folder()), replace=True)


def main(options: Namespace) -> None:
    sys.argv[1:] = options.overrides
    launch = hydra.main(version_base="1.3", config_path=f"pkg://{PACKAGE}", config_name="config")(_job)
    if "RANK" in os.environ and int(os.environ.get("WORLD_SIZE", 1)) > 1:  # under torchrun
        from oodnas.phases.workers import lead_or_follow

        lead_or_follow(launch)
    else:
        launch()


def _job(config: DictConfig) -> None:
    show_messages()  # a launcher may have sent this job to a new process
    context = HydraConfig.get()
    with plain_errors(), stopping_on_signals():  # Hydra would print a traceback
        if context.mode == RunMode.MULTIRUN:
            job = SweepJob(config, context)
            with job.recording_outcome():
                request = Request(Composed.of(config, context), Presets.of_job(context))
                settings = request.settings(job.folder)
                _run(settings, request.search_elsewhere(settings, job.search_folder))
            gc.collect()
        else:
            request = Request(Composed.of(config, context), Presets.of_job(context))
            finished = _run(*request.runs(), request.neighbours())

            from oodnas.report.terminal import run_summary

            print(f"\n{run_summary(finished)}")


def _run(settings: Settings, elsewhere: Settings | None, neighbours: Sequence[Path] = ()) -> RunFolder:
    from oodnas.devices import tune_allocator  # torch loads only once the settings are known to be sound
    from oodnas.pipeline.run import run

    tune_allocator(lean=settings.compute.checkpointing)
    return run(settings, elsewhere, neighbours=neighbours)
